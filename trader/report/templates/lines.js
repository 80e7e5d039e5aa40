// Curves through time.

const UNITS = {
  money: { tickformat: ",~f", hoverformat: ",.2f", zeroline: false },
  percent: { tickformat: "~%", hoverformat: "+.2%" },
  number: { tickformat: ".3~r", hoverformat: ".3r" },
};

class LineChart {
  static all = [];
  hidden = new Set();
  range = null; // In seconds; null shows everything.

  constructor() {
    LineChart.all.push(this);
  }

  press({ series, action }) {
    if (action === "all") return this.zoom(null);
    if (!this.hidden.delete(series)) this.hidden.add(series);
    return this.draw();
  }

  zoom(range) {
    for (const chart of LineChart.all) {
      if (chart === this || (this.data.group && chart.data.group === this.data.group)) {
        chart.range = range;
        chart.draw();
      }
    }
  }

  draw() {
    for (const button of this.element.querySelectorAll("[data-series]")) {
      button.ariaPressed = !this.hidden.has(button.dataset.series);
    }
    this.element.querySelector("[data-action=all]").hidden = !this.range;
    const all = this.data.series;
    const shown = all.filter(({ name }) => !this.hidden.has(name));
    const [from, to] = this.range ?? [Math.min(...all.map(({ x }) => x[0])), Math.max(...all.map(({ x }) => x.at(-1)))];
    const inView = shown.map(({ x, y }) => y.subarray(Math.max(countUpTo(x, from) - 1, 0), countUpTo(x, to) + 1));
    const layout = {
      left: 54,
      dragmode: "zoom",
      hovermode: "x unified",
      xaxis: {
        type: "date",
        range: [minuteOf(from), minuteOf(Math.max(to, from + 60))],
        hoverformat: "%Y-%m-%d %H:%M",
        spikecolor: colour("faint"),
        spikethickness: -2,
        spikedash: "solid",
      },
      yaxis: { ...UNITS[this.data.unit], range: rangeAround(inView) },
    };
    // The first series matters most, so it is drawn last, on top.
    return drawPlot(this.plot, shown.map(traceOf).reverse(), layout, (range) => this.zoom(range && range.map(secondsOf)));
  }
}

/** Plotly drops the parts of a date that are zero, and JavaScript would read what is left as local time. */
function secondsOf(date) {
  const [year, month, ...rest] = date.split(/[- :]/).map(Number);
  return Date.UTC(year, (month ?? 1) - 1, ...rest) / 1000;
}

function traceOf({ name, x, y, colour: colourName, style }) {
  return {
    type: "scatter",
    mode: x.length > 1 ? "lines" : "markers",
    name: asText(name),
    hoverinfo: style === "hair" ? "skip" : "x+y+name",
    opacity: style === "hair" ? 0.4 : 1,
    x: Array.from(x, minuteOf),
    y,
    line: { color: colour(colourName), width: style === "bold" ? 1.8 : 1.1 },
    ...(style === "area" && { fill: "tozeroy", fillcolor: `${colour(colourName)}30` }),
  };
}
