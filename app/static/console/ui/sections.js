// The console's sections, and which keys can use each.

import { identity, may, reachesBeyondASession } from "../lib/api.js";

const always = () => true;
const isAdmin = () => identity.is_admin;

const IS_OPEN = {
  playground: () => may("create_invocation"),
  sessions: always,
  invocations: always,
  approvals: always,
  schedules: reachesBeyondASession,
  usage: always,
  tenants: reachesBeyondASession,
  keys: isAdmin,
  deliveries: isAdmin,
};

/** Those of the present key. The first is its home. */
export const sections = () => Object.keys(IS_OPEN).filter((name) => IS_OPEN[name]());
