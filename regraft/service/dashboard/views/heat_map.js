// Versions against earlier graphs. It is a table, so that each cell can be read as well as seen.
import { capital, metricName, percent, points } from "../format.js";
import { Component, html } from "../html.js";
import { linkTo } from "../route.js";
import { Choices } from "./parts.js";

const FULL_COLOUR = 0.1;

export class HeatMap extends Component {
  state = { kind: "estimated" };

  render({ status: { model }, feed }, { kind }) {
    const { rows, fault } = feed.forgetting;
    const columns = rows[0]?.domains ?? [];
    const hasProbes = kind === "estimated" && columns.some(({ basis }) => basis === "probe");
    const hasLearnt = feed.versions.some((v) => v.learnt_from.length && rows.some((row) => row.version === v.version));
    return html`
      <section class="card">
        <div class="heading">
          <h2>Forgetting</h2>
          <${Choices} label="Figures to show" among=${["estimated", "measured"]} name=${capital}
            chosen=${kind} onChoice=${(kind) => this.setState({ kind })} />
        </div>
        <p class="quiet">
          Points of ${metricName(model.metric)} gained or lost since the model adapted to each graph, on up to 16 domains.
          ${kind === "measured" && " Only those with late labels have a figure."}
          ${hasLearnt && " A version that learnt from labels has no estimates on domains, and is not measured on those labels."}
          ${hasProbes && " ≈ marks a rough figure from a small sample, as the graph is large or gone."}
        </p>
        ${fault && html`<p class="refusal" role="alert">This may be out of date: ${fault.message}.</p>`}
        ${!rows.length && !fault && html`<p class="quiet">Predicting earlier graphs again…</p>`}
        <div class="scroller" tabindex="0" role="group" aria-label="Forgetting, by version and graph">
          <table class="heat">
            <thead><tr>
              <td></td>
              ${columns.map(({ name }, at) => html`
                <th key=${name} scope="col" title=${name}>
                  ${at ? html`<a href=${linkTo(model.name, name)}>${name}</a>` : html`<span>${name}</span>`}
                </th>`)}
            </tr></thead>
            <tbody>
              ${rows.map(({ version, domains }) => html`
                <tr key=${version}>
                  <th scope="row">Version ${version}</th>
                  ${columns.map(({ name }) => cell(domains.find((entry) => entry.name === name), kind))}
                </tr>`)}
            </tbody>
          </table>
        </div>
        <p class="scale quiet">Lost 10 <span></span> Gained 10</p>
      </section>`;
  }
}

function cell(entry, kind) {
  const change = entry?.[`${kind}_forgetting`];
  if (change == null) return html`<td></td>`;
  const strength = percent(Math.min(1, Math.abs(change) / FULL_COLOUR));
  return html`
    <td class=${change < 0 ? "loss" : "gain"} style=${{ "--strength": strength }}
      title=${`${entry.name}: ${percent(entry.agreement)} of answers are unchanged`}>
      ${entry.basis === "probe" && "≈"}${points(change)}
    </td>`;
}
