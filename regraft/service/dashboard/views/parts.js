// Small pieces that several views share.
import { ago, percent, UNKNOWN } from "../format.js";
import { Component, html } from "../html.js";

export const When = ({ date }) =>
  html`<time datetime=${date} title=${new Date(date).toLocaleString()}>${ago(date)}</time>`;

export function Outcome({ domain }) {
  const outcome = domain.decision ?? domain.status;
  return html`<span class="tag" data-outcome=${outcome}>${outcome}</span>`;
}

export const Facts = ({ pairs }) => html`
  <dl class="facts">
    ${pairs.map(([term, value]) => html`<div key=${term}><dt>${term}</dt><dd>${value}</dd></div>`)}
  </dl>`;

export const Choices = ({ label, among, name, chosen, onChoice }) => html`
  <div class="choices" role="group" aria-label=${label}>
    ${among.map((choice) => html`
      <button aria-pressed=${choice === chosen} onClick=${() => onChoice(choice)}>${name(choice)}</button>`)}
  </div>`;

export function beforeAndAfter(measured) {
  if (measured?.after == null) return UNKNOWN;
  const after = percent(measured.after, 1);
  return measured.parent === measured.version ? after : `${percent(measured.before, 1)} → ${after}`;
}

/** The browser keeps the focus inside it, closes it on Escape, and gives the focus back. */
export class Dialog extends Component {
  componentDidMount() {
    this.base.showModal();
  }

  componentWillUnmount() {
    this.base.close();
  }

  render({ label, kind, onClose, children }) {
    const cancel = (event) => (event.preventDefault(), onClose());
    const onBackdrop = (event) => event.target === this.base && onClose();
    return html`
      <dialog class=${kind} aria-label=${label} onCancel=${cancel} onPointerDown=${onBackdrop}>
        <div>${children}</div>
      </dialog>`;
  }
}
