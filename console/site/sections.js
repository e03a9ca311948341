// The menu, and the page at each address.

import { alertsPage } from "./pages/alerts.js";
import { auditPage } from "./pages/audit.js";
import { balancePage } from "./pages/balance.js";
import { balancesPage } from "./pages/balances.js";
import { cataloguePage } from "./pages/catalogue.js";
import { countryPage } from "./pages/country.js";
import { customerPage } from "./pages/customer.js";
import { customersPage } from "./pages/customers.js";
import { deliveryPage } from "./pages/delivery.js";
import { explainPage } from "./pages/explain.js";
import { exportsPage } from "./pages/exports.js";
import { marginsPage } from "./pages/margins.js";
import { messagePage } from "./pages/message.js";
import { messagesPage } from "./pages/messages.js";
import { nodesPage } from "./pages/nodes.js";
import { overviewPage } from "./pages/overview.js";
import { queuesPage } from "./pages/queues.js";
import { ratesPage } from "./pages/rates.js";
import { sendPage } from "./pages/send.js";
import { sheetPage } from "./pages/sheet.js";
import { supplierPage } from "./pages/supplier.js";
import { suppliersPage } from "./pages/suppliers.js";
import { unmatchedPage } from "./pages/unmatched.js";
import { versionPage } from "./pages/version.js";

/** @import { Child } from "./lib/dom.js" */

/**
 * @typedef {object} Section
 * @property {string} path
 * @property {string} title
 * @property {import("./parts/icons.js").Icon} icon
 * @property {() => Child} page
 * @property {(...path: string[]) => Child} [item] The page of one thing in it.
 */

/** @type {Record<string, Section[]>} */
export const GROUPS = {
  Watch: [
    { path: "", title: "Overview", icon: "overview", page: overviewPage },
    { path: "alerts", title: "Alerts", icon: "bell", page: alertsPage },
    { path: "messages", title: "Messages", icon: "message", page: messagesPage, item: messagePage },
    { path: "delivery", title: "Delivery", icon: "pulse", page: deliveryPage, item: countryPage },
    { path: "unmatched", title: "Unmatched receipts", icon: "stray", page: unmatchedPage },
  ],
  Operate: [
    {
      path: "suppliers",
      title: "Suppliers",
      icon: "supplier",
      page: suppliersPage,
      item: supplierPage,
    },
    {
      path: "customers",
      title: "Customers",
      icon: "customer",
      page: customersPage,
      item: customerPage,
    },
    { path: "queues", title: "Queues", icon: "queue", page: queuesPage },
    { path: "nodes", title: "Nodes", icon: "node", page: nodesPage },
  ],
  Money: [
    { path: "balances", title: "Balances", icon: "wallet", page: balancesPage, item: balancePage },
    { path: "margins", title: "Margins", icon: "bars", page: marginsPage },
    { path: "rates", title: "Rate sheets", icon: "sheet", page: ratesPage, item: sheetPage },
    { path: "exports", title: "Exports", icon: "export", page: exportsPage },
  ],
  Configure: [
    { path: "catalogue", title: "Catalogue", icon: "book", page: cataloguePage, item: versionPage },
    { path: "explain", title: "Route explain", icon: "route", page: explainPage },
    { path: "send", title: "Test send", icon: "send", page: sendPage },
    { path: "audit", title: "Audit trail", icon: "clock", page: auditPage },
  ],
};
