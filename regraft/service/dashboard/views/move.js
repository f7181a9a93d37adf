// Approving and rolling back: both move `current`, and only from the version that was on show.
import { modelPath, request } from "../api.js";
import { Component, html } from "../html.js";
import { isLive, poll } from "../polling.js";
import { state, update } from "../state.js";
import { Dialog } from "./parts.js";

export function MoveButton({ model, to, isProposal }) {
  const from = model.version;
  const [verb, rest] = to < from ? ["Roll back", "to version"] : [isProposal ? "Approve" : "Serve", "version"];
  const label = `${verb} ${rest} ${to}`;
  const isAllowed = state.role === "admin";
  return html`
    <button class=${isProposal ? "primary" : ""} aria-label=${label} disabled=${!isAllowed || !isLive()}
      title=${isAllowed ? label : "This needs a key with the role admin"}
      onClick=${() => update({ move: { from, to, verb, label } })}>${verb}</button>`;
}

export class ConfirmMove extends Component {
  async submit(event) {
    event.preventDefault();
    if (this.state.isSending) return;
    const { model, from, to } = this.props;
    const body = { version: to, expected_version: from, note: event.target.elements.note.value || null };
    this.setState({ isSending: true });
    try {
      await (to < from
        ? request(modelPath(model, "rollback"), { method: "POST", body })
        : request(modelPath(model, "aliases", "current"), { method: "PUT", body }));
      update({ move: null });
    } catch (fault) {
      this.setState({ fault, isSending: false });
    }
    poll();
  }

  render({ model, from, to, verb, label }, { fault }) {
    const close = () => update({ move: null });
    const madeBy = state.feed.domains?.find((domain) => domain.version === to && domain.parent !== to);
    const outcome = fault?.status < 500 ? "The server refused" : "It may or may not have been done";
    return html`
      <${Dialog} kind="confirm" label=${label} onClose=${close}>
        <form onSubmit=${(event) => this.submit(event)}>
          <h2>${label}?</h2>
          <p>
            It replaces version ${from} of <strong class="name">${model}</strong> at once, and the next
            ${" "}domain starts from it. Version ${from} is not deleted.
          </p>
          ${madeBy && html`<p class="quiet">It was made for ${madeBy.name}. ${madeBy.reason}</p>`}
          <label>Note for the event log, if any <input name="note" maxlength="1000" autocomplete="off" /></label>
          ${fault && html`<p class="refusal" role="alert">${outcome}: ${fault.message}.</p>`}
          <div class="actions">
            <button type="button" onClick=${close}>Cancel</button>
            <button class="primary">${verb}</button>
          </div>
        </form>
      <//>`;
  }
}
