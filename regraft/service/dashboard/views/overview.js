import { interval, metricName, UNKNOWN } from "../format.js";
import { html } from "../html.js";
import { linkTo } from "../route.js";
import { state } from "../state.js";
import { When } from "./parts.js";
import { findingsOf, headline, LEVELS, Sign, verdictOf } from "./verdict.js";

const rank = (status) => Object.keys(LEVELS).indexOf(verdictOf(status).level);
export const worstFirst = (statuses) => statuses.toSorted((a, b) => rank(a) - rank(b));

export function Overview() {
  const statuses = worstFirst(state.statuses);
  return html`
    <h1 aria-live="polite">${summary(statuses.map((status) => verdictOf(status).level))}</h1>
    <ul class="models">
      ${statuses.map((status) => html`<${ModelCard} key=${status.model.name} status=${status} />`)}
    </ul>`;
}

function summary(levels) {
  const among = (...wanted) => levels.filter((level) => wanted.includes(level)).length;
  const [unwell, unknown] = [among("alarm", "warning"), among("unknown")];
  const some = (n, one, many) =>
    levels.length === 1 ? `The model ${one}` : `${n} of ${levels.length} models ${n === 1 ? one : many}`;
  if (unwell) return some(unwell, "needs attention", "need attention");
  if (unknown) return some(unknown, "cannot be judged now", "cannot be judged now");
  return some(levels.length, "is well", "are well");
}

function ModelCard({ status }) {
  const [verdict, ...others] = findingsOf(status);
  return html`
    <li class="card verdict" data-level=${verdict.level}>
      <${Sign} level=${verdict.level} />
      <div>
        <h2><a class="name" href=${linkTo(status.model.name)}>${status.model.name}</a></h2>
        <p class="headline">${headline(verdict)}</p>
        <p>${verdict.message}</p>
        ${others.length > 0 && html`<p><strong>Also:</strong> ${others.map(headline).join(" · ")}</p>`}
      </div>
      <dl class="facts">
        <div><dt>Estimated ${metricName(status.model.metric)}</dt><dd>${interval(status.estimated_score)}</dd></div>
        <div><dt>As of</dt><dd>${status.estimated_at ? html`<${When} date=${status.estimated_at} />` : UNKNOWN}</dd></div>
        <div><dt>Serving</dt><dd>Version ${status.model.version}</dd></div>
      </dl>
    </li>`;
}
