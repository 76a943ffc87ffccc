// Line icons on a 24-unit grid.

const PATHS = {
  playground: "M7 4.5v15l12-7.5z",
  sessions: "M4 5h16v11H10l-4 4v-4H4z",
  invocations: "M3 12h4l3-7 4 14 3-7h4",
  usage: "M5 20v-7M12 20V4M19 20V9",
  approvals: "M12 3l8 3v6c0 5-4 8-8 9-4-1-8-4-8-9V6zM8.5 12l2.5 2.5 4.5-5",
  schedules: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 7v5l3 2",
  tenants: "M4 20V5h10v15M14 10h6v10M2 20h20M8 9h2M8 13h2",
  keys: "M8 11a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM11.5 12.5L20 4M16.5 7.5l3 3",
  deliveries: "M3 6h18v12H3zM3 7l9 7 9-7",
  attach: "M19 11l-7.5 7.5a4.5 4.5 0 0 1-6.5-6.5l8-8a3 3 0 0 1 4.3 4.3L10 15.5a1.4 1.4 0 0 1-2-2L14.5 7",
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
