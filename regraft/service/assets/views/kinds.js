// What kind of shift a domain has, and the scores behind that.
import { capital, decimal } from "../format.js";
import { html } from "../html.js";
import { Facts } from "./parts.js";

const FLAG = 0.25;

const words = (name) => name.replaceAll("_", " ");
const flagged = (scores) =>
  Object.entries(scores ?? {}).filter(([, score]) => score >= FLAG).sort(([, a], [, b]) => b - a);

export function ShiftTags({ shift }) {
  const names = flagged(shift.kinds).map(([kind]) => words(kind));
  return (names.length || !shift.shifted ? names : ["shifted"]).map((name) => html` <span class="tag">${name}</span>`);
}

export function Kinds({ shift: { kinds, kind_evidence: evidence } }) {
  const scored = ([kind, score]) => [
    capital(words(kind)),
    html`${score != null && html`<meter value=${score} low=${FLAG} optimum="0" aria-label=${words(kind)} /> `}${decimal(score)}
      <p class="quiet">${flagged(evidence?.[kind]).map(([name, finer]) => `${words(name)} ${decimal(finer)}`).join(", ")}</p>`,
  ];
  const moved = ({ name, column, score, mean_change: change }) => [
    name ?? `Column ${column}`,
    html`${decimal(score)}<p class="quiet">mean ${change < 0 ? "down" : "up"} by ${decimal(Math.abs(change))}</p>`,
  ];
  return html`
    <section aria-label="Kinds of shift">
      <h3>Kinds of shift</h3>
      <p class="quiet">From 0 to 1, and flagged from ${FLAG}. Low scores do not prove that nothing has changed.</p>
      <${Facts} pairs=${Object.entries(kinds).map(scored)} />
      ${evidence?.moved_features.length > 0 && html`
        <h3>Features that moved most</h3>
        <p class="quiet">Means are in the source's scaled units: for most measurements, standard deviations.</p>
        <${Facts} pairs=${evidence.moved_features.map(moved)} />`}
    </section>`;
}
