// The admin API's answers, as far as the console reads them. Amounts are decimal strings.

declare namespace Api {
  interface Gets {
    "/api/whoami": { role: string; host: string; version: string; engine: string; node: string };
    "/api/status": Status;
    "/api/suppliers": { suppliers: Supplier[] };
    "/api/customers": { customers: Customer[] };
    "/api/traffic": Traffic;
    "/api/traffic/breakdown": { rows: Slice[] };
    "/api/alerts": Alerts;
    "/api/messages": { messages: Message[]; next: string | null; note: string | null };
    "/api/messages/{id}": Trace;
    "/api/receipts/unmatched": { receipts: Stray[] };
    "/api/queues": Listing;
    "/api/mailboxes": Listing;
    "/api/catalogue": { version: number; text: string };
    "/api/catalogue/versions": { versions: Version[] };
    "/api/catalogue/versions/{version}": { changes: string[] };
    "/api/audit": { entries: AuditEntry[]; next: string | null };
    "/api/balances": { balances: Balance[] };
    "/api/balances/{customer}/payments": { payments: Payment[]; next_before: number | null };
    "/api/margins": { rows: Margin[]; totals: Margin[] };
    "/api/rates": RateAccount[];
    "/api/rates/sheet": { sheet: Sheet; difference: SheetDifference | null };
    "/api/exports": { exports: Export[] };
  }

  interface Posts {
    "/api/messages/{id}/receipt": { customer: string; receipts: number };
    "/api/history/erase": { number: string; messages: number; in_progress: number };
    "/api/queues/pause": Listing;
    "/api/queues/resume": Listing;
    "/api/queues/move": unknown;
    "/api/queues/purge": unknown;
    "/api/routes/explain": Explanation;
    "/api/test-messages": { id: string };
    "/api/catalogue": Verdict;
    "/api/catalogue/check": Verdict;
    "/api/catalogue/rollback": Verdict;
    "/api/catalogue/rollback/check": Verdict;
    "/api/balances/{customer}/payments": { payment: Payment; is_repeat: boolean };
    "/api/rates/approve": Sheet;
    "/api/rates/reject": Sheet;
    "/api/exports/{name}/cut": Export;
    "/api/exports/{name}/test": { folder: string };
  }

  interface Status {
    catalogue: number;
    warnings: string[];
    nodes: Node[];
    stages: Stage[];
    customers: { binds: number }[];
  }
  interface Node {
    id: string;
    host: string;
    version: string;
    roles: string[];
    catalogue: number;
    started_at: string;
    lag: number;
    links: string[];
    binds: number;
  }
  interface Stage {
    name: string;
    topic: string;
    tasks: number;
    restoring: number;
    lag: number;
    nodes: string[];
  }
  interface Bind {
    mode: string;
    peer: string;
    node: string;
    since: string;
  }
  interface Refusal {
    at: string;
    what: string;
    why: string;
  }
  interface Depth {
    waiting: number;
    scheduled: number;
    retrying: number;
    in_flight: number;
    oldest_ms: number | null;
  }
  interface Account {
    name: string;
    standing: string;
    rate: number | null;
    binds: Bind[];
    last_refusal: Refusal | null;
    queue: Depth | null;
  }
  interface Supplier extends Account {
    address: string;
    node: string | null;
    wanted_binds: number;
    window: number;
    is_paused: boolean;
  }
  interface Customer extends Account {
    bind_count: number;
    max_binds: number;
    has_webhook: boolean;
    mailbox: Depth | null;
  }

  interface Latency {
    p50_ms: number;
    p95_ms: number;
  }
  interface Counts {
    accepted: number;
    accepted_parts: number;
    sent: number;
    ended: { delivered: number };
    failed: number;
    delivery_rate: number | null;
    mos: number;
    send_latency: Latency | null;
    receipt_latency: Latency | null;
  }
  interface Failure {
    cause: string;
    code: string | null;
    count: number;
  }
  interface Point extends Counts {
    time: string;
  }
  interface Traffic {
    to: string;
    step_seconds: number;
    total: Counts;
    errors: Failure[];
    points: Point[];
  }
  interface Slice extends Counts {
    name: string;
    label: string | null;
    errors: Failure[];
  }
  interface Alert {
    kind: string;
    subject: string;
    about: string;
    summary: string;
  }
  interface Alerts {
    active: (Alert & { raised_at: string })[];
    history: (Alert & { state: string; time: string })[];
    webhook: { unsent: number; last_error: string | null } | null;
  }

  interface Money {
    amount: string;
    currency: string;
  }
  interface Message {
    id: string;
    direction: string;
    customer: string | null;
    supplier: string | null;
    source: string;
    destination: string;
    parts: number;
    state: string;
    is_final: boolean;
    cause: string | null;
    accepted_at: string;
    ended_at: string | null;
    summary: string;
  }
  interface Trace extends Message {
    route: string | null;
    catalogue_version: number | null;
    expires_at: string | null;
    part_ids: string[];
    supplier_ids: string[];
    price: Money | null;
    cost: Money | null;
    receipt: string | null;
    receipt_by: string | null;
    can_resend: boolean;
    steps: Step[];
  }
  interface Step {
    time: string;
    kind: string;
    text: string;
    state: string | null;
    raw: string | null;
  }
  interface Stray {
    time: string;
    supplier: string;
    ids: string[];
    number: string | null;
    state: string | null;
    raw: string | null;
    advice: string | null;
  }

  interface Listing {
    as_of: number;
    is_counting: boolean;
    queues: Queue[];
    mailboxes: Mailbox[];
    pauses: Pause[];
    jobs: Job[];
    unanswered: string[];
  }
  interface Queue extends Depth {
    supplier: string;
    lane: string;
    customer: string;
    is_paused: boolean;
  }
  interface Mailbox extends Depth {
    customer: string | null;
    kind: string;
    webhook: string | null;
  }
  interface Pause {
    supplier: string;
    lane: string | null;
    customer: string | null;
  }
  interface Job {
    id: string;
    supplier: string;
    to: string | null;
    done: number;
    skipped: number;
    left: number;
    has_ended: boolean;
  }

  interface Explanation {
    catalogue_version: number | null;
    mo: boolean;
    customer: string | null;
    from: string;
    to: string;
    country: string | null;
    network: string | null;
    class: string | null;
    failure: { status: string | null; cause: string | null; reason: string } | null;
    passed_over: { route: string; conditions: string[] }[];
    route: string | null;
    lane: string | null;
    rewritten_from: string | null;
    rewritten_to: string | null;
    tlvs: number[];
    suppliers: Candidate[];
    keyword: string | null;
    parts: number | null;
    stops: string[];
    starts: string[];
    price: string | null;
    currency: string | null;
  }
  interface Candidate {
    supplier: string;
    standing: string;
    percent: number;
    cost: string | null;
    currency: string | null;
    margin: string | null;
    parts: number | null;
    cause: string | null;
  }
  interface Remark {
    line: number | null;
    key: string;
    message: string;
  }
  interface Verdict {
    is_valid: boolean;
    is_published: boolean;
    version: number;
    errors: Remark[];
    warnings: Remark[];
    changes: string[];
  }
  interface Version {
    version: number;
    published_at: string;
    host: string;
    cause: string;
    by: string | null;
    changes: number;
  }
  interface AuditEntry {
    id: string;
    at: string;
    role: string;
    from: string | null;
    host: string;
    action: string;
    detail: string;
    outcome: string;
    status: number | null;
  }

  interface Balance {
    customer: string;
    currency: string;
    is_current: boolean;
    balance: string;
    credit_limit: string | null;
    available: string | null;
    paid: string;
    charged: string;
    is_low: boolean;
  }
  interface Payment {
    number: number;
    at: string;
    kind: string;
    reference: string;
    amount: string;
    currency: string;
    note: string | null;
    balance: string;
  }
  interface Margin {
    day: string | null;
    customer: string | null;
    supplier: string | null;
    messages: number;
    refunded: number;
    parts: number;
    revenue: string | null;
    currency: string | null;
    cost: string | null;
    cost_currency: string | null;
    margin: string | null;
  }
  interface RateAccount {
    side: string;
    name: string;
    folder: string | null;
    folder_fault: string | null;
    sheets: Sheet[];
  }
  interface SheetCounts {
    before: number;
    after: number;
    added: number;
    withdrawn: number;
    raised: number;
    lowered: number;
    zeroed: number;
  }
  interface Sheet {
    number: number;
    file: string;
    state: string;
    origin: string;
    size: number;
    dated: string;
    received_at: string;
    decided_at: string | null;
    version: number | null;
    reasons: string[];
    notes: string[];
    counts: SheetCounts | null;
  }
  interface SheetDifference {
    counts: SheetCounts;
    old_currency: string | null;
    new_currency: string;
    total: number;
    changes: {
      destination: string;
      change: string;
      old: string | null;
      new: string | null;
      effective: string | null;
    }[];
  }
  interface Export {
    name: string;
    folder: string | null;
    state: string;
    waiting_records: number;
    waiting_files: number;
    oldest_waiting_at: string | null;
    next_file: number;
    last_file: { name: string; records: number; bytes: number; handed_over_at: string } | null;
    last_error: { at: string; text: string } | null;
  }
}
