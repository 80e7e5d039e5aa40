// Candles with the trades on them. Only what is in view is drawn, so a long run is as quick as a short one.
// The x axis counts bars, which leaves no gaps at weekends.

const PIXELS_A_CANDLE = 4;
const MOST_TRADES_DRAWN = 400;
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

  draw() {
    const { bars, trades, digits } = this.data;
    const [first, width] = this.window();
    const last = Math.min(first + width, bars.time.length) - 1;
    const joined = Math.ceil((width * PIXELS_A_CANDLE) / this.plot.clientWidth);
    const [from, to] = [bars.time[first], bars.time[last + 1] ?? Infinity];
    const inView = [...trades.side.keys()].filter((trade) => trades.open_time[trade] < to && trades.close_time[trade] >= from);
    const drawn = inView.length <= MOST_TRADES_DRAWN ? inView : [];
    const levels = drawn.flatMap((trade) => [trades.stop_loss[trade], trades.take_profit[trade]]).filter(Boolean);

    this.element.querySelector(".caption").textContent = [
      `${minuteOf(from)} to ${minuteOf(bars.time[last])}.`,
      joined > 1 ? `Each candle joins ${joined} bars.` : "",
      drawn.length < inView.length ? `Zoom in to see these ${inView.length.toLocaleString("en")} trades.` : "",
      drawn.length ? "Choose a trade below to go to it." : "",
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
    return drawPlot(this.plot, [candles, ...this.tradeTraces(drawn)], layout, (range) =>
      range ? this.show((range[0] + range[1] + 1) / 2, range[1] - range[0] - 0.4) : this.press({ action: "all" }),
    );
  }

  ticks(first, last) {
    const { time } = this.data.bars;
    const count = clamp(Math.floor(this.plot.clientWidth / 130), 2, 8);
    const tickvals = Array.from({ length: count }, (_, index) => Math.round(first + ((index + 0.5) * (last - first)) / count));
    const showsHours = time[last] - time[first] < 2 * count * 86400 && this.data.barSeconds < 86400;
    return { tickvals, ticktext: tickvals.map((row) => minuteOf(time[row]).slice(...(showsHours ? [5] : [0, 10]))) };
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

  tradeTraces(drawn) {
    const { trades } = this.data;
    const opened = (trade) => this.rowAt(trades.open_time[trade]);
    const closed = (trade) => this.rowAt(trades.close_time[trade]);
    const segments = (chosen, start, end, line, overhang = 0) => ({
      mode: "lines",
      hoverinfo: "skip",
      x: chosen.flatMap((trade) => [opened(trade) - overhang, closed(trade) + overhang, null]),
      y: chosen.flatMap((trade) => [start[trade] || null, end[trade] || null, null]),
      line,
    });
    const markers = (chosen, rowOf, prices, symbol, colourOf, size) => ({
      mode: "markers",
      hoverinfo: "text",
      x: chosen.map(rowOf),
      y: chosen.map((trade) => prices[trade]),
      text: chosen.map((trade) => this.table.describe(trade)),
      marker: { symbol: chosen.map(symbol), color: chosen.map(colourOf), size, line: { color: colour("card"), width: 1 } },
    });
    const [buy, sell, gain, loss] = ["accent", "third", "gain", "loss"].map(colour);
    const isBuy = (trade) => trades.side[trade] > 0;
    const tracesOf = (chosen, width, opacity) =>
      [
        segments(chosen, trades.stop_loss, trades.stop_loss, { color: loss, width }, 0.4),
        segments(chosen, trades.take_profit, trades.take_profit, { color: gain, width }, 0.4),
        segments(chosen, trades.open_price, trades.close_price, { color: colour("quiet"), width, dash: "dot" }),
        markers(chosen, closed, trades.close_price, () => "circle", (trade) => (trades.profit[trade] < 0 ? loss : gain), 6 + 2 * width),
        markers(chosen, opened, trades.open_price, (trade) => (isBuy(trade) ? "triangle-up" : "triangle-down"), (trade) => (isBuy(trade) ? buy : sell), 9 + 2 * width),
      ].map((trace) => ({ ...trace, type: "scatter", opacity }));
    const chosen = drawn.filter((trade) => this.table.isChosen(trade));
    return [...tracesOf(drawn, 1, chosen.length ? 0.3 : 1), ...tracesOf(chosen, 2, 1)];
  }
}
