// Where to draw a small graph's nodes: by stress majorisation (Gansner, Koren and North, 2004).

const ROUNDS = 150;
const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));

/** Hops between every two nodes. Those with no path count as a little farther than any others. */
function distances(count, links) {
  const all = [...Array(count).keys()];
  const hops = all.map((i) => all.map((j) => (i === j ? 0 : Infinity)));
  for (const [i, j] of links) hops[i][j] = hops[j][i] = 1;
  for (const k of all) for (const i of all) for (const j of all) hops[i][j] = Math.min(hops[i][j], hops[i][k] + hops[k][j]);
  const farthest = Math.max(...hops.map((row) => Math.max(...row.filter(Number.isFinite))));
  return hops.map((row) => row.map((apart) => Math.min(apart, farthest + 1)));
}

/** [x, y] for each node, from 0 to 1. The same graph is always drawn the same way. */
export function places(count, links) {
  const hops = distances(count, links);
  const points = hops.map((_, i) => [Math.cos, Math.sin].map((wave) => hops[0][i] * wave(i * GOLDEN_ANGLE)));
  for (let round = 0; count > 1 && round < ROUNDS; round++) {
    points.forEach(([x, y], i) => {
      let [sumX, sumY, total] = [0, 0, 0];
      points.forEach(([otherX, otherY], j) => {
        if (i === j) return;
        const [weight, stretch] = [hops[i][j] ** -2, hops[i][j] / (Math.hypot(x - otherX, y - otherY) || 1)];
        sumX += weight * (otherX + stretch * (x - otherX));
        sumY += weight * (otherY + stretch * (y - otherY));
        total += weight;
      });
      points[i] = [sumX / total, sumY / total];
    });
  }
  const [xs, ys] = [0, 1].map((axis) => spread(points.map((point) => point[axis])));
  return xs.map((x, i) => [x, ys[i]]);
}

/** A drawing that is under two hops wide is not stretched. */
function spread(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  return values.map((value) => 0.5 + (value - (low + high) / 2) / Math.max(high - low, 2));
}
