"use strict";
// What every chart shares. Plotly reads its labels as markup, so names go in the page's own legends, or are escaped.

const isTouch = matchMedia("(pointer: coarse)").matches;

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const asText = (text) => text.replace(/[&<>%]/g, (character) => `&#${character.charCodeAt(0)};`);
const minuteOf = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 16).replace("T", " ");
const clamp = (value, least, most) => Math.max(least, Math.min(value, most));
const moneyFormat = new Intl.NumberFormat("en", { minimumFractionDigits: 2, signDisplay: "exceptZero" });

function unpack(key, value) {
  if (typeof value?.packed !== "string") return value;
  const text = atob(value.packed);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Float64Array(bytes.buffer);
}

/** How many of the sorted values are at most `value`. */
function countUpTo(sorted, value) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] <= value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** An axis range with some room around the values in `lists`. */
function rangeAround(lists) {
  let [low, high] = [Infinity, -Infinity];
  for (const list of lists) {
    for (const value of list) {
      if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
    }
  }
  if (low > high) return [0, 1];
  const room = 0.06 * (high - low) || 0.01 * (Math.abs(high) || 1);
  return [low - room, high + room];
}

/** Draw into `plot`. `onRange` hears of the reader's pans and zooms, with null for a reset. */
async function drawPlot(plot, traces, { xaxis, yaxis, dragmode, left, ...rest }, onRange) {
  const axis = { gridcolor: colour("rule"), zerolinecolor: colour("faint"), linecolor: colour("rule") };
  const layout = {
    width: plot.clientWidth,
    height: plot.clientHeight,
    margin: { l: left, r: 8, t: 4, b: 24 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { family: getComputedStyle(plot).fontFamily, size: 12, color: colour("quiet") },
    hoverlabel: { bgcolor: colour("card"), bordercolor: colour("faint"), font: { color: colour("ink") }, namelength: -1 },
    showlegend: false,
    // On a phone a swipe must scroll the page, even when it begins on a chart.
    dragmode: isTouch ? false : dragmode,
    xaxis: { ...axis, showgrid: false, zeroline: false, showline: true, tickangle: 0, automargin: true, ...xaxis },
    yaxis: { ...axis, fixedrange: true, automargin: true, ticklabelstandoff: 4, ...yaxis },
    ...rest,
  };
  await Plotly.react(plot, traces, layout, { displayModeBar: false, showTips: false, doubleClick: "autosize" });
  plot.removeAllListeners("plotly_relayout");
  plot.on("plotly_relayout", (change) => {
    if (change["xaxis.autorange"]) onRange(null);
    else if (Object.keys(change).some((key) => key.startsWith("xaxis.range"))) onRange(plot.layout.xaxis.range);
  });
}
