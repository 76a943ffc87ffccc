// Line icons on a 24-unit grid.

const PATHS = {
  playground: "M7 4.5v15l12-7.5z",
  sessions: "M4 5h16v11H10l-4 4v-4H4z",
  invocations: "M3 12h4l3-7 4 14 3-7h4",
  usage: "M5 20v-7M12 20V4M19 20V9",
  theme: "M20 14A8 8 0 1 1 10 4a6.5 6.5 0 0 0 10 10z",
  leave: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
  call: "M8 7l-5 5 5 5M16 7l5 5-5 5",
  result: "M5 5v9h14M15 10l4 4-4 4",
  warning: "M12 4l9 16H3zM12 10v4M12 17v.1",
};

const svgNode = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);

export function icon(name) {
  const svg = svgNode("svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(svgNode("path")).setAttribute("d", PATHS[name]);
  return svg;
}
