// Light or dark: the system's choice until the viewer makes one.

const THEME = "turnkeep.theme";

export function restoreTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME) ?? "";
}

export function switchTheme() {
  const ofSystem = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (localStorage.getItem(THEME) ?? ofSystem) === "dark" ? "light" : "dark";
  if (next === ofSystem) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, next);
  restoreTheme();
}
