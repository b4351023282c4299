const config = {
  responsive: true,
  displaylogo: false,
  // Plotly otherwise offers a button that uploads the figure and its data.
  showSendToCloud: false,
  modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
  toImageButtonOptions: { scale: 2 },
};

// In parallel coordinates a selection keeps every line that has a point inside it.
function selectWholeLines(plot) {
  const stride = plot.layout.meta.axes + 1;
  const traces = plot.data.flatMap((trace, index) => (trace.mode === "lines+markers" ? [index] : []));
  const all = traces.map((index) => plot.data[index].y);
  const show = (y) => Plotly.update(plot, { y, selectedpoints: null }, {}, traces);
  plot.on("plotly_selected", (selection) => {
    if (!selection?.range) return;
    const [[left, right], [low, high]] = [selection.range.x, selection.range.y].map((ends) => ends.toSorted((a, b) => a - b));
    const inside = (y, axis) => y !== null && axis >= left && axis <= right && y >= low && y <= high;
    const kept = (y, point) => y.slice(point - (point % stride), point - (point % stride) + stride).some(inside);
    show(all.map((y) => y.map((value, point) => (kept(y, point) ? value : null))));
  });
  plot.on("plotly_deselect", () => show(all));
}

const figures = JSON.parse(document.getElementById("figures").textContent);
document.querySelectorAll(".plot").forEach(async (plot, index) => {
  // The widest layout that fits, or else the narrowest.
  const fitting = () => figures[index].find(({ width }) => width <= plot.clientWidth) ?? figures[index].at(-1);
  const parallel = Boolean(figures[index][0].layout.meta);
  let shown;
  function draw() {
    if (shown === fitting()) return;
    shown = fitting();
    plot.style.height = `${shown.layout.height}px`;
    return Plotly.newPlot(plot, shown.data, shown.layout, parallel ? { ...config, modeBarButtons: [["toImage"]] } : config);
  }
  await draw();
  addEventListener("resize", draw);
  if (parallel) selectWholeLines(plot);
});
