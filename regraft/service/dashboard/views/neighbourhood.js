// An explained node among its neighbours, each sized and coloured by what it did to the answer.
import { effect } from "../format.js";
import { Component, html } from "../html.js";
import { places } from "../placing.js";

const [WIDTH, HEIGHT, MARGIN] = [720, 420, 48];
const MOST_CHARACTERS = 14;

export const side = (one) => (one ? (one.effect > 0 ? "for" : "against") : "idle");

const shortened = (id) => ([...`${id}`].length > MOST_CHARACTERS ? `${[...`${id}`].slice(0, MOST_CHARACTERS - 1).join("")}…` : `${id}`);
const strength = (one, among) => (one ? Math.sqrt(Math.abs(one.effect) / Math.max(...among.map((each) => Math.abs(each.effect)))) : 0);

export class Neighbourhood extends Component {
  /** The page is drawn again on every poll, and placing the nodes is costly. */
  shouldComponentUpdate({ found }) {
    return found !== this.props.found;
  }

  render({ found, directed }) {
    const { nodes, links } = found.neighbourhood;
    const points = places(nodes.length, links).map(([x, y]) => [MARGIN + x * (WIDTH - 2 * MARGIN), MARGIN + y * (HEIGHT - 2 * MARGIN)]);
    const effects = nodes.map(({ node }) => found.neighbours.find((one) => one.node === node));
    const radii = nodes.map(({ hops }, at) => (hops === 0 ? 15 : 5 + 9 * strength(effects[at], found.neighbours)));

    const link = ([from, to]) => {
      const parallel = found.edges.filter(({ source, target }) => source === nodes[from].node && target === nodes[to].node);
      const [strongest] = parallel.sort((a, b) => Math.abs(b.effect) - Math.abs(a.effect));
      const [[x1, y1], [x2, y2]] = [points[from], points[to]];
      const [length, turn] = [Math.hypot(x2 - x1, y2 - y1) - radii[to], (Math.atan2(y2 - y1, x2 - x1) * 180) / Math.PI];
      return html`
        <g class=${`link ${side(strongest)}`} transform=${`translate(${x1} ${y1}) rotate(${turn})`}>
          <line x2=${length - (directed ? 10 : 0)} stroke-width=${1 + 4 * strength(strongest, found.edges)} />
          ${directed && html`<path d=${`M${length} 0l-12 -5v10z`} />`}
          <title>${nodes[from].node} ${directed ? "to" : "and"} ${nodes[to].node}${parallel.map((one) => `: ${effect(one.effect)}`)}</title>
        </g>`;
    };
    const node = ({ node: id, type, label, hops }, at) => html`
      <g class=${`node ${hops === 0 ? "explained" : side(effects[at])}`} transform=${`translate(${points[at].join(" ")})`}>
        <circle r=${radii[at]} />
        <text y=${radii[at] + 13} text-anchor="middle">${shortened(id)}</text>
        <title>${[id, type, label != null && `answered ${label}`, effects[at] && effect(effects[at].effect)].filter((part) => part || part === 0).join(", ")}</title>
      </g>`;
    return html`
      <figure class="neighbourhood">
        <svg viewBox=${`0 0 ${WIDTH} ${HEIGHT}`} role="img" aria-label=${`The ${found.unit} ${found.id}, with the nodes and edges that are listed below`}>
          ${links.map(link)}${nodes.map(node)}
        </svg>
        <figcaption class="quiet">
          <span class="for">●</span> speaks for ${found.label}, and <span class="against">◌</span> against it. Larger nodes and thicker edges count for more.
        </figcaption>
      </figure>`;
  }
}
