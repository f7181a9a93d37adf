// The score and shift along the stream.
import { capital, decimal, interval, metricName, percent, scoreOf } from "../format.js";
import { Component, html } from "../html.js";
import { linkTo } from "../route.js";
import { Chart } from "./chart.js";
import { Choices } from "./parts.js";

const SPANS = [50, 500, Infinity];
const shares = (_plot, least, most) => [Math.max(0, least - 0.03), Math.min(1, most + 0.03)];
const fromZero = (_plot, _least, most) => [0, 1.15 * most || 1];

export class StreamCharts extends Component {
  state = { span: SPANS[0] };

  render({ status, feed }, { span }) {
    // Late labels score only a domain's first run, so that is the one to draw.
    const done = feed.domains.map((domain) => ({ ...domain, ...domain.earlier_runs[0] })).filter((domain) => domain.shift);
    const domains = done.slice(-span);
    if (!domains.length) return null;
    const onPick = ({ name }) => (location.hash = linkTo(status.model.name, name));
    return html`
      <section class="card">
        <div class="heading">
          <h2>Along the stream</h2>
          ${done.length > SPANS[0] && html`
            <${Choices} label="Domains to draw" among=${SPANS} name=${(n) => (n === Infinity ? "All" : `Latest ${n}`)}
              chosen=${span} onChoice=${(span) => this.setState({ span })} />`}
        </div>
        <div class="charts">
          ${charts(status, done).map(({ about, ...chart }) => html`
            <figure key=${chart.label}>
              <figcaption><h3>${chart.label}</h3><p class="quiet">${about}</p></figcaption>
              <${Chart} ...${{ ...chart, domains, onPick }} first=${done.length - domains.length} />
            </figure>`)}
        </div>
      </section>`;
  }
}

function charts({ model, baseline_score }, done) {
  // A proposal that nobody approved never served, so its parent's figures are the true ones.
  const haveServed = new Set([model.version, ...done.map((domain) => domain.parent)]);
  const isTaken = (d) => d.decision === "adapted" || (d.decision === "proposed" && haveServed.has(d.version));
  const estimate = (d) => scoreOf(isTaken(d) ? d : d.shift, model);
  const baseline = (value) => ({ label: "No shift", colour: "quiet", look: "dashed", value });
  const measured = { label: "Measured", colour: "measured", look: "dots", value: (d) => d.measured?.[isTaken(d) ? "after" : "before"] };
  const score = {
    label: capital(metricName(model.metric)),
    about: "Estimated, with its 90% interval. Late labels give the measured points, and correct the estimates.",
    format: percent,
    range: shares,
    lines: [
      { label: "High", colour: "accent", look: "edge", value: (d) => estimate(d)?.high },
      { label: "Low", colour: "accent", look: "edge", value: (d) => estimate(d)?.low },
      { label: "Estimated", colour: "accent", look: "line", value: (d) => estimate(d)?.value, text: (d) => interval(estimate(d)) },
      { label: "Before adapting", colour: "accent", look: "rings", value: (d) => (isTaken(d) ? scoreOf(d.shift, model)?.value : null) },
      measured,
      baseline(() => baseline_score),
    ],
  };
  const shift = {
    label: "Shift, Ŵ1",
    about: "How far each graph is from the source. A shift alone does not mean that accuracy fell.",
    format: decimal,
    range: fromZero,
    lines: [
      { label: "Ŵ1", colour: "shift", look: "line", value: (d) => d.shift.w1 },
      {
        label: "Shifted",
        colour: "shift",
        look: "dots",
        value: (d) => (d.shift.shifted ? d.shift.w1 : null),
        text: (d) => ({ true: "yes", false: "no" })[d.shift.shifted],
      },
      baseline((d) => d.shift.w1_baseline),
    ],
  };
  return [score, shift];
}
