import { token, url } from "./backend.js";

export default {
  define: { "import.meta.env.TURNKEEP_URL": JSON.stringify(url) },
  plugins: [{ name: "backend", configureServer: (server) => void server.middlewares.use("/token", token) }],
};
