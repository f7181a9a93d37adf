// Why one node or graph of a domain gets its answer.
import { modelPath, request } from "../api.js";
import { capital, count, effect, percent } from "../format.js";
import { Component, html } from "../html.js";
import { state } from "../state.js";
import { Neighbourhood, side } from "./neighbourhood.js";

const TOP = 5;
const MOST_EDGE_VALUES = 4;

const amount = (value) => value ?? "missing";

export class Explanation extends Component {
  async #ask(node) {
    if (this.state.isBusy) return;
    this.setState({ isBusy: true, fault: null });
    const path = modelPath(this.props.model.name, "domains", this.props.domain.name, "explain");
    const outcome = await request(path, { method: "POST", query: { node, top: TOP } }).then((found) => ({ found }), (fault) => ({ fault, found: null }));
    this.setState({ isBusy: false, ...outcome });
  }

  render({ model, domain }, { isBusy, fault, found }) {
    const [mayAsk, unit] = [state.role !== "predict", model.task === "graphs" ? "graph" : "node"];
    const ask = (event) => {
      event.preventDefault();
      this.#ask(event.target.elements.node.value);
    };
    return html`
      <section aria-label="Why this answer">
        <h3>Why this answer</h3>
        <p class="quiet">
          See what decides the current version's answer for one ${unit} of this domain. If it has no ids, give a number from 0.
          ${!mayAsk && " This needs a key with the role submit."}
        </p>
        <form class="labelling" onSubmit=${ask}>
          <label>${capital(unit)} id <input name="node" required autocomplete="off" /></label>
          <button disabled=${isBusy || !mayAsk}>Explain</button>
        </form>
        ${fault && html`<p class="refusal" role="alert">${capital(fault.message)}.</p>`}
        ${found && html`<${Found} found=${found} model=${model} known=${domain.warnings} />`}
      </section>`;
  }
}

function Found({ found, model, known }) {
  const { unit, id, label, basis } = found;
  const all = [...found.features, ...found.edges, ...found.neighbours];
  const largest = Math.max(...all.map((one) => Math.abs(one.effect)));
  const list = (title, inputs, words) =>
    inputs.length > 0 && html`<${Effects} title=${title} inputs=${inputs} words=${words} largest=${largest} />`;
  const feature = ({ name, column, value, baseline, node }) => [
    `${name ?? `Column ${column}`}: ${amount(value)}`,
    `${unit === "node" && node === id ? "its own" : `of node ${node}`}, baseline ${Number(baseline.toPrecision(3))}`,
  ];
  const edge = ({ source, target, type, weight, features }) => {
    const values = Object.entries(features).slice(0, MOST_EDGE_VALUES).map(([name, value]) => `${name}: ${amount(value)}`);
    return [`${source} ${model.directed ? "→" : "–"} ${target}`, [type, weight != null && `weight: ${weight}`, ...values].filter(Boolean).join(", ")];
  };
  const neighbour = ({ node, type, label: given, hops }) => [
    node,
    [type, hops && `${count(hops, "hop")} away`, given != null && `answered ${given}`].filter(Boolean).join(", "),
  ];
  return html`
    <p role="status">
      Version ${found.version}${found.domain && `, with the correction of ${found.domain},`} gives the ${unit} <strong>${id}</strong>
      ${" "}the class <strong>${label}</strong>, with a probability of ${percent(found.probability, 1)}.
    </p>
    ${found.warnings.filter((warning) => !known.includes(warning)).map((warning) => html`<p class="note">Note: ${warning}.</p>`)}
    <${Neighbourhood} found=${found} directed=${model.directed} />
    <p class="quiet">
      An effect is how far the log-odds of ${label} fall without that input alone. A feature is removed by giving it its baseline.
      ${all.some((one) => !one.exact) && ` Those with ≈ are estimates, from the nearest ${count(basis.nodes, "node")}.`}
      ${all.length === 0 && " No single input moves this answer."}
    </p>
    ${list("Features", found.features, feature)}
    ${list("Edges", found.edges, edge)}
    ${list(unit === "node" ? "Neighbours" : "Nodes", found.neighbours, neighbour)}`;
}

const Effects = ({ title, inputs, words, largest }) => html`
  <table class="domains effects" aria-label=${title}>
    <thead><tr><th scope="col">${title}</th><th scope="col">Effect</th><th scope="col">Without it</th></tr></thead>
    <tbody>
      ${inputs.map((one) => {
        const [name, note] = words(one);
        return html`
          <tr>
            <th scope="row">${name} <span class="quiet">${note && `(${note})`}</span></th>
            <td>${effect(one.effect)} <span class=${`bar ${side(one)}`} style=${{ "--share": Math.abs(one.effect) / largest }} /></td>
            <td>${!one.exact && "≈ "}${percent(one.probability_without, 1)}</td>
          </tr>`;
      })}
    </tbody>
  </table>`;
