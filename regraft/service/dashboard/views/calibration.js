// How often the model's probabilities came true.
import { modelPath, request } from "../api.js";
import { count, percent } from "../format.js";
import { Component, html } from "../html.js";

const TICKS = [0, 0.25, 0.5, 0.75, 1];
const x = (share) => 60 + 400 * share;
const y = (share) => 182 - 170 * share;

export class Calibration extends Component {
  #askedAt = null;

  #fetchOnce({ model, revision }) {
    if (this.#askedAt === revision) return;
    this.#askedAt = revision;
    request(modelPath(model.name, "calibration")).then(
      (report) => this.#askedAt === revision && this.setState({ report }),
      () => this.setState({ report: null }),
    );
  }

  render({ status }, { report }) {
    if (!status.measured_score) return null;
    this.#fetchOnce(status);
    if (!report?.served) return null;
    const { classes } = status.model;
    return html`
      <section class="card calibration">
        <div>
          <h2>Calibration</h2>
          <p class="quiet">
            How often ${classes.length === 2 ? classes[1] : "the likeliest class"} was right, against the probability that it
            ${" "}was given before its label came. On the diagonal, probabilities mean what they say. Larger dots hold more labels.
          </p>
          <p><span class="served">○</span> As served: off by ${percent(report.served.error, 1)}</p>
          <p><span class="calibrated">●</span> With <code>calibrated=true</code>: off by ${percent(report.calibrated.error, 1)}</p>
          <p class="quiet">From ${count(report.labels, "late label")} of ${count(report.domains, "domain")}. With few labels, chance adds to both.</p>
        </div>
        <${Plot} report=${report} />
      </section>`;
  }
}

const Plot = ({ report }) => html`
  <svg viewBox="0 0 480 222" role="img" aria-label="How often each probability came true">
    ${TICKS.map((tick) => html`
      <line class="grid" x1=${x(0)} x2=${x(1)} y1=${y(tick)} y2=${y(tick)} />
      <text x=${x(0) - 6} y=${y(tick) + 4} text-anchor="end">${percent(tick)}</text>
      <text x=${x(tick)} y=${y(0) + 18} text-anchor="middle">${percent(tick)}</text>`)}
    <text x=${x(0.5)} y="218" text-anchor="middle">Probability given</text>
    <text transform=${`translate(12 ${y(0.5)}) rotate(-90)`} text-anchor="middle">Came true</text>
    <line class="diagonal" x1=${x(0)} y1=${y(0)} x2=${x(1)} y2=${y(1)} />
    ${["served", "calibrated"].flatMap((kind) => report[kind].bins.map((bin) => html`
      <circle class=${kind} cx=${x(bin.probability)} cy=${y(bin.measured)} r=${2 + 7 * Math.sqrt(bin.labels / report.labels)}>
        <title>${percent(bin.probability)} given, ${percent(bin.measured)} true, on ${count(bin.labels, "label")}</title>
      </circle>`))}
  </svg>`;
