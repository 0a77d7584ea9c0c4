const touch = matchMedia("(pointer: coarse)").matches;
const config = {
  responsive: true,
  displaylogo: false,
  // Named one by one: the default bar can upload a plot.
  modeBarButtons: [["toImage", "resetScale2d"]],
  displayModeBar: touch ? false : "hover",
  toImageButtonOptions: { scale: 2 },
};
const plots = [...document.querySelectorAll(".plot")];

(async () => {
  for (const plot of plots) {
    const { data, layout } = JSON.parse(plot.nextElementSibling.textContent);
    // On a phone, a finger scrolls the page rather than zooming a plot.
    try {
      await Plotly.newPlot(plot, data, { ...layout, dragmode: touch ? false : "zoom" }, config);
    } catch (error) {
      console.error(error);
      plot.textContent = "This plot could not be drawn.";
    }
    await new Promise((next) => setTimeout(next));
  }
  document.body.dataset.drawn = plots.length;
})();

// Paper has no scripts or clicks: each drawing scales to its column, and everything folded is opened.
addEventListener("beforeprint", () => {
  for (const svg of document.querySelectorAll(".main-svg")) {
    svg.setAttribute("viewBox", `0 0 ${svg.getAttribute("width")} ${svg.getAttribute("height")}`);
  }
  for (const details of document.querySelectorAll("details:not([open])")) {
    details.open = true;
    addEventListener("afterprint", () => (details.open = false), { once: true });
  }
});
addEventListener("afterprint", () => {
  for (const svg of document.querySelectorAll(".main-svg")) svg.removeAttribute("viewBox");
});
