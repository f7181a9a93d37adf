// The frame around every page, and which page it holds.
import { apiKey, forgetKey } from "../api.js";
import { capital } from "../format.js";
import { html } from "../html.js";
import { isLive, poll } from "../polling.js";
import { route } from "../route.js";
import { state, update } from "../state.js";
import { NoModels } from "./empty.js";
import { ModelPage } from "./model.js";
import { Overview, worstFirst } from "./overview.js";
import { SignIn } from "./sign_in.js";
import { headline, verdictOf } from "./verdict.js";

const needsKey = () => state.fault?.status === 401;
const openStatus = () => state.statuses?.find(({ model }) => model.name === route().model);

export function App() {
  const isCutOff = !needsKey() && (state.fault || state.statuses) && !isLive();
  return html`
    <header class="top">
      <nav aria-label="Where you are">
        <a class="brand" href="#/"><img src="assets/icon.svg" alt="" />regraft</a>
        ${route().model && html`<span class="quiet">/</span><span class="name">${route().model}</span>`}
      </nav>
      ${state.statuses && html`<span class="live" data-live=${isLive()}>${isLive() ? "Live" : "Not live"}</span>`}
      <a href="docs">API</a>
      ${apiKey() && state.statuses && html`<button onClick=${signOut}>Sign out (${state.role})</button>`}
    </header>
    <main tabindex="-1" class=${isCutOff ? "stale" : ""}>
      ${isCutOff && html`<${CutOff} />`}
      <${Page} />
    </main>`;
}

function Page() {
  const [name, status] = [route().model, openStatus()];
  if (needsKey()) return html`<${SignIn} onKey=${poll} />`;
  if (!state.statuses) return !state.fault && html`<p class="quiet">Loading…</p>`;
  if (status) return state.feed && html`<${ModelPage} key=${name} status=${status} feed=${state.feed} />`;
  if (!name) return state.statuses.length ? html`<${Overview} />` : html`<${NoModels} />`;
  return html`
    <section class="card empty">
      <h1>There is no model ${name}</h1>
      <p>It may have been removed. <a href="#/">See all models</a>.</p>
    </section>`;
}

function CutOff() {
  const since = state.answeredAt && new Date(state.answeredAt).toLocaleTimeString();
  return html`
    <p class="refusal" role="alert">
      <strong>${capital(state.fault?.message ?? "the page is out of date")}.</strong>
      ${since && ` What you see is from ${since}.`} Trying again.
    </p>`;
}

function signOut() {
  forgetKey();
  state.feed?.close();
  update({ statuses: null, feed: null });
  poll();
}

/** A tab in the background still tells the verdict. */
export function pageTitle() {
  const status = openStatus() ?? worstFirst(state.statuses ?? [])[0];
  return status ? `${status.model.name}: ${headline(verdictOf(status))} · regraft` : "regraft";
}
