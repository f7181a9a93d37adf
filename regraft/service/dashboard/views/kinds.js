// What kind of shift a domain has, and the scores behind that.
import { capital, decimal } from "../format.js";
import { html } from "../html.js";
import { Facts } from "./parts.js";

const FLAG = 0.25; // KIND_FLAG of schemas.py

const words = (name) => name.replaceAll("_", " ");
const flagged = (scores) =>
  Object.entries(scores ?? {}).filter(([, score]) => score >= FLAG).sort(([, a], [, b]) => b - a);

export function ShiftTags({ shift }) {
  const names = flagged(shift.kinds).map(([kind]) => words(kind));
  return (names.length || !shift.shifted ? names : ["shifted"]).map((name) => html` <span class="tag">${name}</span>`);
}

const Score = ({ score, label, notes }) => html`
  ${score != null && html`<meter value=${score} low=${FLAG} optimum="0" aria-label=${label} /> `}${decimal(score)}
  ${notes.map((note) => html`<p class="quiet">${note}</p>`)}`;

export function Kinds({ shift: { shifted, kinds, kind_evidence: evidence } }) {
  const scored = ([kind, score]) => {
    const notes = flagged(evidence?.[kind]).map(([name, finer]) => `${words(name)} ${decimal(finer)}`);
    return [capital(words(kind)), html`<${Score} score=${score} label=${words(kind)} notes=${notes} />`];
  };
  const moved = ({ name, column, score, mean_change: change }) => {
    const label = name ?? `Column ${column}`;
    const note = `mean ${change < 0 ? "down" : "up"} by ${decimal(Math.abs(change))}`;
    return [label, html`<${Score} score=${score} label=${label} notes=${[note]} />`];
  };
  return html`
    <section aria-label="Kinds of shift">
      <h3>Kinds of shift</h3>
      <p class="quiet">
        From 0 to 1, and flagged from ${FLAG}. Low scores do not prove that nothing has changed.
        ${shifted === false && flagged(kinds).length > 0 && " They are found apart from the tests above, which saw no shift."}
      </p>
      <${Facts} pairs=${Object.entries(kinds).map(scored)} />
      ${evidence?.moved_features.length > 0 && html`
        <h3>Features that moved most</h3>
        <p class="quiet">Scored likewise. Means are in the source's scaled units: for most measurements, standard deviations.</p>
        <${Facts} pairs=${evidence.moved_features.map(moved)} />`}
    </section>`;
}
