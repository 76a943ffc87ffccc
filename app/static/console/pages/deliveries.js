// Callbacks and notifications that failed or are being retried, for an Admin key.

import { post } from "../lib/api.js";
import { count } from "../lib/format.js";
import { reload } from "../lib/route.js";
import { actions } from "../ui/actions.js";
import { listPage } from "../ui/list-page.js";
import { badge, idLink, time } from "../ui/parts.js";

// A callback cannot be sent again, since its turn has moved on.
const isNotification = ({ id }) => id.startsWith("invn_");

export function deliveriesPage(route) {
  const { problem, button } = actions();
  const retry = ({ id }) => button("Retry now", () => post(`/deliveries/${id}/retry`).then(reload), ".quiet");
  return listPage(route, {
    above: problem,
    columns: [
      { title: "Kind", cell: (one) => (isNotification(one) ? "Notification" : "Callback") },
      { title: "Status", cell: (one) => badge(one.status) },
      { title: "Invocation", cell: (one) => idLink("invocations", one.invocation_id) },
      { title: "Last error", cell: (one) => one.last_error },
      { title: "Attempts", cell: (one) => count(one.attempts), isNumber: true },
      { title: "Since", cell: (one) => time(one.created_at), isNumber: true },
      { title: "", cell: (one) => isNotification(one) && retry(one), isNumber: true },
    ],
    whenEmpty: ["No failed deliveries", "A callback or a notification that fails is listed here for 14 days."],
  });
}
