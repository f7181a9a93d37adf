// Asking for a domain's labels as a CSV, and sending it back filled in.
import { modelPath, request } from "../api.js";
import { capital, count } from "../format.js";
import { Component, html } from "../html.js";
import { poll } from "../polling.js";
import { state } from "../state.js";

const CSV = "text/csv";

export class Labelling extends Component {
  #path = (last) => modelPath(this.props.model.name, "domains", this.props.domain.name, last);

  async #attempt(work) {
    if (this.state.isBusy) return;
    this.setState({ isBusy: true, fault: null, done: null });
    const outcome = await work().then((done) => ({ done }), (fault) => ({ fault }));
    this.setState({ isBusy: false, ...outcome });
    poll();
  }

  async #download(wanted) {
    const form = await request(this.#path("label-requests"), { method: "POST", body: { count: wanted }, accept: CSV });
    const href = URL.createObjectURL(form);
    Object.assign(document.createElement("a"), { href, download: `${this.props.domain.name}-labels.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    return "Fill in the file's column label, and send it back below.";
  }

  async #upload(input) {
    const body = new Blob([await input.files[0].arrayBuffer()], { type: CSV });
    input.value = "";
    const { measured } = await request(this.#path("labels"), { method: "PUT", query: { sampling: "requested" }, body });
    return `The domain now has ${count(measured?.labels ?? 0, "label")}.`;
  }

  async #rerun() {
    await request(this.#path("rerun"), { method: "POST" });
    return "The rerun is queued.";
  }

  render({ model, domain }, { isBusy, fault, done }) {
    const disabled = isBusy || state.role === "predict";
    const ask = (event) => {
      event.preventDefault();
      this.#attempt(() => this.#download(event.target.elements.wanted.valueAsNumber));
    };
    return html`
      <h3>Labels worth having</h3>
      <p class="quiet">
        These ${model.task} are drawn to settle the estimate and the choice of update, and their labels stay fair evidence.
        ${state.role === "predict" && " This needs a key with the role submit."}
      </p>
      <form class="labelling" onSubmit=${ask}>
        <label>How many <input name="wanted" type="number" min="1" defaultValue="50" required /></label>
        <button disabled=${disabled}>Download a CSV</button>
        <label>The filled-in CSV
          <input type="file" accept=".csv" disabled=${disabled} onChange=${({ target }) => this.#attempt(() => this.#upload(target))} />
        </label>
        ${domain.measured && html`
          <button type="button" disabled=${disabled || domain.status !== "done"} onClick=${() => this.#attempt(() => this.#rerun())}>Rerun to learn from them</button>`}
      </form>
      ${done && html`<p role="status">${done}</p>`}
      ${fault && html`<p class="refusal" role="alert">${capital(fault.message)}.</p>`}`;
  }
}
