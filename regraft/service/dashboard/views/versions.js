// The line of versions, newest first.
import { ancestry } from "../forgetting.js";
import { count } from "../format.js";
import { Component, html } from "../html.js";
import { linkTo } from "../route.js";
import { MoveButton } from "./move.js";
import { When } from "./parts.js";

const latestOf = (names) => names.slice(-2).join(", ") + (names.length > 2 ? ` and ${names.length - 2} earlier` : "");

export class Versions extends Component {
  state = { shown: 6 };

  render({ status, feed }, { shown }) {
    const { model } = status;
    const line = new Set(ancestry(model.version, feed.versions));
    const proposal = status.findings.find(({ kind }) => kind === "proposed")?.version;
    const aliasesOf = (version) => feed.aliases.filter((alias) => alias.version === version);
    const records = feed.versions.filter(({ version }, at) => at < shown || aliasesOf(version).length);
    return html`
      <section class="card">
        <h2>Versions</h2>
        <p class="quiet">${count(status.versions, "version")}. Filled dots lead to the one that serves.</p>
        <ol class="versions">
          ${records.map(({ version, parent, domain, created_at, learnt_from }) => html`
            <li key=${version} data-in-line=${line.has(version)}>
              <div>
                <strong>Version ${version}</strong>
                ${aliasesOf(version).map(({ name }) => html`<span class="tag" data-alias=${name}>${name}</span>`)}
                ${version === proposal && html`<span class="tag" data-outcome="proposed">proposed</span>`}
                <p class="quiet">
                  ${parent == null ? "An uploaded bundle" : `From ${parent}, for `}
                  ${domain && html`<a class="name" href=${linkTo(model.name, domain)}>${domain}</a>`}
                  ${" · "}<${When} date=${created_at} />
                </p>
                ${learnt_from.length > 0 && html`<p class="quiet" title=${learnt_from.join(", ")}>Learnt from the labels of ${latestOf(learnt_from)}</p>`}
              </div>
              ${version !== model.version &&
                html`<${MoveButton} model=${model} to=${version} isProposal=${version === proposal} />`}
            </li>`)}
        </ol>
        ${records.length < feed.versions.length &&
          html`<button onClick=${() => this.setState({ shown: shown + 25 })}>Show older versions</button>`}
      </section>`;
  }
}
