// The list of trades under a market's chart, a page at a time.

const TRADES_A_PAGE = 8;

class TradeTable {
  order = "newest";
  page = 0;
  chosen = null;

  constructor(chart) {
    this.chart = chart;
  }

  press({ order, action, trade }) {
    if (trade) {
      this.choose(trade);
      return this.chart.showTrade(trade);
    }
    if (order) [this.order, this.page] = [order, 0];
    else this.page += action === "next" ? 1 : -1;
    return this.draw();
  }

  /** A trade's place in the list can change when the dashboard refreshes, but this cannot. */
  identify(trade) {
    const { side, open_time } = this.chart.data.trades;
    return side[trade] * open_time[trade];
  }

  /** Choosing the same trade again, or none, clears the choice. */
  choose(trade) {
    this.chosen = trade === undefined || this.isChosen(trade) ? null : this.identify(trade);
  }

  isChosen(trade) {
    return this.identify(trade) === this.chosen;
  }

  cells(trade) {
    const { trades, digits, reasons } = this.chart.data;
    const price = (name) => (trades[name][trade] ? trades[name][trade].toFixed(digits) : "none");
    return {
      opened: minuteOf(trades.open_time[trade]),
      side: trades.side[trade] > 0 ? "Buy" : "Sell",
      lots: String(trades.lots[trade]),
      entry: price("open_price"),
      stop: price("stop_loss"),
      target: price("take_profit"),
      closed: minuteOf(trades.close_time[trade]),
      exit: price("close_price"),
      why: reasons[trades.reason[trade]],
      profit: moneyFormat.format(trades.profit[trade]),
    };
  }

  describe(trade) {
    const { opened, side, lots, entry, stop, target, closed, exit, why, profit } = this.cells(trade);
    const lines = [`${opened}: ${side} ${lots} at ${entry}`, `Stop ${stop}, target ${target}`, `${closed}: ${why} at ${exit}`, profit];
    return lines.map(asText).join("<br>");
  }

  draw() {
    const { element, data } = this.chart;
    const { profit } = data.trades;
    if (!profit.length) return;
    const orders = { newest: (a, b) => b - a, best: (a, b) => profit[b] - profit[a], worst: (a, b) => profit[a] - profit[b] };
    const start = this.page * TRADES_A_PAGE;
    const shown = [...profit.keys()].sort(orders[this.order]).slice(start, start + TRADES_A_PAGE);
    const headings = element.querySelectorAll("th");
    const body = element.querySelector("tbody");
    body.replaceChildren();
    for (const trade of shown) {
      const row = Object.assign(body.insertRow(), { tabIndex: 0, className: this.isChosen(trade) ? "chosen" : "" });
      row.dataset.trade = trade;
      Object.values(this.cells(trade)).forEach((textContent, column) =>
        Object.assign(row.insertCell(), { textContent, className: headings[column].className }),
      );
      row.lastChild.className = profit[trade] < 0 ? "loss" : "gain";
    }
    element.querySelector(".place").textContent = `${start + 1}–${start + shown.length} of ${profit.length.toLocaleString("en")}`;
    element.querySelector("[data-action=previous]").disabled = !start;
    element.querySelector("[data-action=next]").disabled = start + TRADES_A_PAGE >= profit.length;
    for (const button of element.querySelectorAll("[data-order]")) button.ariaPressed = button.dataset.order === this.order;
  }
}
