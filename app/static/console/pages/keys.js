// The App's API keys, for an Admin key.

import { identity, post, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capitalized, NONE, shortId } from "../lib/format.js";
import { newKey } from "../lib/idempotency.js";
import { reload } from "../lib/route.js";
import { copyButton } from "../ui/actions.js";
import { closeButton, showDialog, showForm } from "../ui/dialogs.js";
import { listPage, TENANT_FILTER } from "../ui/list-page.js";
import { badge, button, field, idLink, select, time } from "../ui/parts.js";

const FIELDS = { "/name": "The name", "/tenant_key": "The tenant" };
const LOST = "The reply that held this key was lost, and a key is shown only once. Revoke it, and make another.";

function standing({ revoked_at: revokedAt, expires_at: expiresAt }) {
  if (revokedAt) return "revoked";
  return expiresAt && Date.parse(expiresAt) <= Date.now() ? "expired" : "active";
}

function showOnce({ key }) {
  const told = key ? [h("p", "Copy it now. It is not shown again."), h("p.mono.plain", key)] : h("p.notice", LOST);
  const dialog = showDialog(
    "The new key",
    told,
    h("footer.row", closeButton(), key && copyButton(() => key, ".primary")),
  );
  dialog.addEventListener("close", reload);
}

function create() {
  const [name, tenant] = [h("input"), h("input", { placeholder: "Any" })];
  const profile = select({ runtime: "Runtime", viewer: "Viewer", admin: "Admin" });
  const given = (input) => input.value.trim() || undefined;
  const key = newKey();
  const submit = () =>
    post("/keys", { profile: profile.value, name: given(name), tenant_key: given(tenant), idempotency_key: key });
  const fields = [field("Name", name), field("Profile", profile), field("Only for tenant", tenant)];
  showForm({ title: "New key", verb: "Create", submit, after: showOnce, nameOf: (path) => FIELDS[path] }, fields);
}

function revoke({ id, name }) {
  const warning = id === identity.credential_id ? "This is the key that you are signed in with. " : "";
  const options = {
    title: `Revoke ${name ?? shortId(id)}?`,
    verb: "Revoke",
    submit: () => send("DELETE", `/keys/${id}`),
  };
  showForm(options, h("p", `${warning}Its client tokens and schedules stop too. This cannot be undone.`));
}

const COLUMNS = [
  { title: "Key", cell: (key) => h("span.mono", { title: key.id }, shortId(key.id)) },
  { title: "Name", cell: (key) => key.name ?? NONE },
  { title: "Profile", cell: (key) => capitalized(key.profile) },
  {
    title: "Bound to",
    cell: (key) => (key.session_id ? idLink("sessions", key.session_id) : (key.tenant_key ?? NONE)),
  },
  { title: "Status", cell: (key) => badge(standing(key)) },
  { title: "Created", cell: (key) => time(key.created_at), isNumber: true },
  { title: "Expires", cell: (key) => (key.expires_at ? time(key.expires_at) : NONE), isNumber: true },
  {
    title: "",
    cell: (key) => standing(key) === "active" && button("Revoke", () => revoke(key), ".quiet"),
    isNumber: true,
  },
];

export const keysPage = (route) =>
  listPage(route, {
    action: button("New key", create, ".primary"),
    filters: [TENANT_FILTER],
    columns: COLUMNS,
    whenEmpty: [],
  });
