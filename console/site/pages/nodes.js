import { h } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { live } from "../lib/live.js";
import { nodeName } from "../parts/accounts.js";
import { account, badge, card, empty, heading, loaded, muted, notice } from "../parts/layout.js";
import { health, pipeline } from "../parts/pipeline.js";
import { figures, table, times } from "../parts/table.js";

export function nodesPage() {
  const answer = live("/api/status");
  return [
    heading("Nodes", "What runs where, and how far behind it is."),
    answer.data?.warnings.map((text) => notice("bad", text)),
    pipeline(),
    card("Nodes", loaded(answer, nodes)),
    card("Stages", loaded(answer, stages)),
  ];
}

/** @param {Api.Status} status */
function nodes({ nodes, catalogue }) {
  /** @param {Api.Node} node */
  const links = ({ links }) =>
    links.length
      ? links.map((name, index) => [index > 0 && ", ", account("suppliers", name)])
      : muted();
  return table({
    id: "nodes",
    rows: nodes,
    key: (it) => it.id,
    columns: [
      { title: "Host", value: (it) => it.host, cell: (it) => [it.host, h("div.id.muted", it.id)] },
      { title: "Links", cell: links, style: "prose" },
      { title: "Roles", value: (it) => it.roles.join(", "), style: "prose minor" },
      figures("Binds", (it) => it.binds),
      figures("Lag", (it) => it.lag),
      figures("Catalogue", (it) => it.catalogue, {
        format: (it) => (it < catalogue ? badge("warn", `${it}, behind`) : it),
        style: "minor",
      }),
      { title: "Version", value: (it) => it.version, style: "minor" },
      times("Started", (it) => it.started_at, "minor"),
    ],
    none: empty("node", "No node has reported yet", "Each reports about once a second."),
  });
}

/** @param {Api.Status} status */
function stages({ stages }) {
  return table({
    id: "stages",
    rows: stages,
    key: (it) => it.name,
    columns: [
      { title: "Stage", value: (it) => words(it.name) },
      { title: "Topic", value: (it) => it.topic, style: "code minor" },
      { title: "State", value: (it) => it.lag, cell: (it) => badge(...health(it)) },
      figures("Tasks", (it) => it.tasks),
      figures("Restoring", (it) => it.restoring, { style: "minor" }),
      { title: "Nodes", value: (it) => it.nodes.map(nodeName).join(", "), style: "prose minor" },
    ],
  });
}
