// Joins the charts to the page, and keeps a dashboard up to date.

const REFRESH_MILLISECONDS = 2000;
const PATIENCE_MILLISECONDS = 30000;
const isLive = document.getElementById("status") !== null;
const charts = new Map(); // They outlive a refresh, and the reader's zoom with them.

/** Draw one chart at a time, from the top, so that the page answers the reader in between. */
async function drawCharts() {
  for (const chart of charts.values()) {
    if (chart.plot.isConnected) await chart.draw();
    await new Promise((resolve) => setTimeout(resolve));
  }
  if (!document.body.dataset.drawn) performance.mark("drawn");
  document.body.dataset.drawn = "true";
}

function attachCharts() {
  const data = JSON.parse(document.getElementById("chart-data")?.textContent ?? "{}", unpack);
  for (const element of document.querySelectorAll("[data-chart]")) {
    const key = element.dataset.chart;
    if (!charts.has(key)) charts.set(key, data[key].kind === "market" ? new MarketChart() : new LineChart());
    const chart = Object.assign(charts.get(key), { element, data: data[key] });
    if (chart.plot) element.querySelector(".plot").replaceWith(chart.plot);
    else chart.plot = element.querySelector(".plot");
    chart.table?.draw();
  }
}

function press(event) {
  const pressed = event.target.closest("button, [data-trade]");
  if (pressed) charts.get(pressed.closest("[data-chart]").dataset.chart).press(pressed.dataset);
}

/** Replace what `element` holds, leaving each list and table scrolled as the reader had it. */
function replaceContent(element, html) {
  const scrollers = () => [...element.querySelectorAll(".scroll, .log")];
  const places = scrollers().map(({ scrollLeft, scrollTop }) => [scrollLeft, scrollTop]);
  element.innerHTML = html;
  scrollers().forEach((scroller, index) => scroller.scrollTo(...(places[index] ?? [0, 0])));
}

async function refresh() {
  const status = document.getElementById("status");
  try {
    const { version } = status.querySelector("[data-version]").dataset;
    const response = await fetch(`update?version=${version}`, { signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) });
    const update = await response.json();
    // A redraw would drop a drag in progress, so the update waits for the next round.
    if (!document.querySelector(".dragcover")) {
      replaceContent(status, update.status);
      if (update.content !== null) {
        const place = scrollY;
        replaceContent(document.querySelector("main"), update.content);
        attachCharts();
        scrollTo(scrollX, place);
        await drawCharts();
      }
    }
    document.getElementById("offline").hidden = true;
  } catch {
    document.getElementById("offline").hidden = false;
  }
  setTimeout(refresh, REFRESH_MILLISECONDS);
}

document.addEventListener("click", press);
document.addEventListener("keydown", (event) => event.key === "Enter" && event.target.matches("tr") && press(event));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawCharts);
let drawnWidth = innerWidth; // A phone's address bar changes the height at every scroll.
addEventListener("resize", () => drawnWidth !== (drawnWidth = innerWidth) && drawCharts());
attachCharts();
drawCharts();
if (isLive) setTimeout(refresh, REFRESH_MILLISECONDS);
