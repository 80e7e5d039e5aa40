// Candles with the trades on them. Only what is in view is drawn, so a long run is as quick as a short one.
// The x axis counts bars, which leaves no gaps at weekends.

const PIXELS_A_CANDLE = 4;
const MOST_TRADES_DRAWN = 400;
const MOST_TRADES_IN_FULL = 10; // With more in view, their levels would bury the candles, so they fade.
const FEWEST_BARS = 12;

class MarketChart {
  view = null; // Its first bar's time and its width in bars; null follows the latest trade.
  table = new TradeTable(this);

  rowAt(time) {
    return Math.max(countUpTo(this.data.bars.time, time) - 1, 0);
  }

  get usualWidth() {
    return Math.min(Math.round(this.plot.clientWidth / 9), Math.max(this.data.bars.time.length, FEWEST_BARS));
  }

  /** The first bar in view, and how many. */
  window() {
    if (this.view) return [this.rowAt(this.view.time), this.view.width];
    const { bars, trades } = this.data;
    const width = this.usualWidth;
    const lastTrade = !isLive && trades.side.length ? this.rowAt(trades.close_time.at(-1)) + width / 8 : Infinity;
    return [Math.max(Math.min(Math.round(lastTrade), bars.time.length) - width, 0), width];
  }

  show(middle, width) {
    const { time } = this.data.bars;
    width = Math.round(clamp(width, FEWEST_BARS, time.length));
    this.view = { time: time[Math.round(clamp(middle - width / 2, 0, time.length - width))], width };
    return this.draw();
  }

  showTrade(trade) {
    const [opened, closed] = ["open_time", "close_time"].map((name) => this.rowAt(this.data.trades[name][trade]));
    this.plot.scrollIntoView({ block: "nearest", behavior: "smooth" });
    return this.show((opened + closed) / 2, Math.max(this.usualWidth / 2, 2 * (closed - opened)));
  }

  press(button) {
    const [first, width] = this.window();
    const middle = first + width / 2;
    const moves = {
      earlier: [middle - 0.7 * width, width],
      later: [middle + 0.7 * width, width],
      in: [middle, width / 2.5],
      out: [middle, width * 2.5],
      all: [0, Infinity],
    };
    if (button.action in moves) return this.show(...moves[button.action]);
    if (button.action !== "latest") return this.table.press(button);
    this.view = null;
    if (!isLive) return this.show(Infinity, this.usualWidth);
    return this.draw();
  }

  async draw() {
    const { bars, trades, digits } = this.data;
    const [first, width] = this.window();
    const last = Math.min(first + width, bars.time.length) - 1;
    const joined = Math.ceil((width * PIXELS_A_CANDLE) / this.plot.clientWidth);
    const [from, to] = [bars.time[first], bars.time[last + 1] ?? Infinity];
    const inView = [...trades.side.keys()].filter((trade) => trades.open_time[trade] < to && trades.close_time[trade] >= from);
    const drawn = inView.length <= MOST_TRADES_DRAWN ? inView : [];
    const chosen = inView.filter((trade) => this.table.isChosen(trade));
    const inFull = chosen.length || drawn.length > MOST_TRADES_IN_FULL ? chosen : drawn;
    const levels = inFull.flatMap((trade) => [trades.stop_loss[trade], trades.take_profit[trade]]).filter(Boolean);

    this.element.querySelector(".caption").textContent = [
      `${minuteOf(from)} to ${minuteOf(bars.time[last])}.`,
      joined > 1 ? `Each candle joins ${joined} bars.` : "",
      drawn.length < inView.length ? `Zoom in to see these ${inView.length.toLocaleString("en")} trades.` : "",
      drawn.length ? "Choose a trade, here or below, to bring out its stop and target." : "",
    ].join(" ");
    this.table.draw();

    const layout = {
      left: 54,
      dragmode: "pan",
      hovermode: "closest",
      xaxis: { range: [first - 0.7, first + width - 0.3], rangeslider: { visible: false }, ...this.ticks(first, last) },
      yaxis: {
        range: rangeAround([bars.low.subarray(first, last + 1), bars.high.subarray(first, last + 1), levels]),
        hoverformat: `.${digits}f`,
      },
    };
    // Half a view more on each side, so that dragging uncovers candles rather than a blank.
    const candles = this.candles(Math.max(first - (width >> 1), 0), Math.min(last + 1 + (width >> 1), bars.time.length), joined);
    await drawPlot(this.plot, [candles, ...this.tradeTraces(drawn, inFull)], layout, (range) =>
      range ? this.show((range[0] + range[1] + 1) / 2, range[1] - range[0] - 0.4) : this.press({ action: "all" }),
    );
    this.plot.removeAllListeners("plotly_click");
    this.plot.on("plotly_click", ({ points }) => {
      this.table.choose(points[0].customdata);
      this.draw();
    });
  }

  ticks(first, last) {
    const { time } = this.data.bars;
    const count = clamp(Math.floor(this.plot.clientWidth / 130), 2, 8);
    const tickvals = Array.from({ length: count }, (_, index) => Math.round(first + ((index + 0.5) * (last - first)) / count));
    const showsHours = time[last] - time[first] < 2 * count * 86400 && this.data.barSeconds < 86400;
    const parts = showsHours ? { hour: "2-digit", minute: "2-digit" } : { year: "numeric" };
    const format = new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", day: "numeric", month: "short", ...parts });
    return { tickvals, ticktext: tickvals.map((row) => format.format(1000 * time[row])) };
  }

  candles(start, end, joined) {
    const { bars, digits } = this.data;
    const trace = { type: "candlestick", x: [], open: [], high: [], low: [], close: [], text: [], hoverinfo: "text" };
    for (let row = start - (start % joined); row < end; row += joined) {
      const next = Math.min(row + joined, bars.time.length);
      const prices = {
        open: bars.open[row],
        high: Math.max(...bars.high.subarray(row, next)),
        low: Math.min(...bars.low.subarray(row, next)),
        close: bars.close[next - 1],
      };
      trace.x.push(row + (joined - 1) / 2);
      for (const name in prices) trace[name].push(prices[name]);
      const lines = Object.entries(prices).map(([name, price]) => `${name} ${price.toFixed(digits)}`);
      trace.text.push([minuteOf(bars.time[row]), ...lines].join("<br>"));
    }
    // Grey candles leave colour to the trades.
    const line = { color: colour("faint"), width: 1 };
    return { ...trace, increasing: { line, fillcolor: colour("card") }, decreasing: { line, fillcolor: line.color } };
  }

  tradeTraces(drawn, inFull) {
    const { trades } = this.data;
    const [buy, sell, gain, loss] = ["accent", "third", "gain", "loss"].map(colour);
    const opened = (trade) => this.rowAt(trades.open_time[trade]);
    const closed = (trade) => this.rowAt(trades.close_time[trade]);
    const isBuy = (trade) => trades.side[trade] > 0;

    /** One line through each trade's own `[x, y]` points. */
    const paths = (chosen, pointsOf, style) => {
      const points = chosen.flatMap((trade) => [...pointsOf(trade), [null, null]]);
      return { mode: "lines", hoverinfo: "skip", x: points.map(([x]) => x), y: points.map(([, y]) => y || null), ...style };
    };
    const across = (trade, price) => [[opened(trade) - 0.4, price], [closed(trade) + 0.4, price]];
    const lines = (chosen, width, opacity) => [
      paths(chosen, (trade) => across(trade, trades.stop_loss[trade]), { opacity, line: { color: loss, width } }),
      paths(chosen, (trade) => across(trade, trades.take_profit[trade]), { opacity, line: { color: gain, width } }),
      paths(chosen, (trade) => [[opened(trade), trades.open_price[trade]], [closed(trade), trades.close_price[trade]]], {
        opacity,
        line: { color: colour("quiet"), width, dash: width > 1 ? "dot" : "solid" },
      }),
    ];
    const zone = (levels, color) =>
      paths(
        inFull.filter((trade) => levels[trade]),
        (trade) => [...across(trade, trades.open_price[trade]), ...across(trade, levels[trade]).reverse()],
        { line: { width: 0 }, fill: "toself", fillcolor: `${color}1c` },
      );
    const markers = (rowOf, prices, size, symbolOf, colourOf) => ({
      mode: "markers",
      hoverinfo: "text",
      x: drawn.map(rowOf),
      y: drawn.map((trade) => prices[trade]),
      text: drawn.map((trade) => this.table.describe(trade)),
      customdata: drawn,
      marker: {
        symbol: drawn.map(symbolOf),
        color: drawn.map(colourOf),
        size: drawn.map((trade) => (inFull.includes(trade) ? 1.4 * size : size)),
        opacity: drawn.map((trade) => (inFull.length && !inFull.includes(trade) ? 0.35 : 1)),
        line: { color: colour("card"), width: 1 },
      },
    });
    return [
      ...lines(drawn, 1, 0.22),
      zone(trades.stop_loss, loss),
      zone(trades.take_profit, gain),
      ...lines(inFull, 1.5, 1),
      markers(closed, trades.close_price, 8, () => "circle", (trade) => (trades.profit[trade] < 0 ? loss : gain)),
      markers(opened, trades.open_price, 10, (trade) => `triangle-${isBuy(trade) ? "up" : "down"}`, (trade) => (isBuy(trade) ? buy : sell)),
    ].map((trace) => ({ ...trace, type: "scatter" }));
  }
}
