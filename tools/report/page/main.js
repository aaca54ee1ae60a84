// Puts together the views that a report's data has something for.

function sweepPage(data) {
  const sweep = new Sweep(pointsOf(data)), tuned = data.command === "tune";
  const views = !sweep.points.length ? []
    : data.command === "validate" ? [accuracyView(sweep), curvesView(sweep)]
    : [curvesView(sweep), winnersView(sweep, tuned), differencesView(sweep, tuned), accuracyView(sweep), detailsView(sweep, data)];
  const sections = [...views, tableView(sweep)].filter(Boolean);
  return [pageHeader(pageTitle(sweep, data), data, sweep.all, headlineTiles(sweep, data), sections), ...sections];
}

function main(data) {
  const page = document.querySelector("main");
  page.append(...sweepPage(data));
  let width = page.clientWidth, timer;
  addEventListener("resize", () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      if (page.clientWidth !== width) for (const figure of page.querySelectorAll("figure")) figure.redraw();
      width = page.clientWidth;
    }, 200);
  });
}
