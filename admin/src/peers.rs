//! Each supplier and customer: its binds, its last refusal, and what waits for it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::State;
use cluster::presence::Report;
use serde::Serialize;
use tokio::sync::Mutex;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use view::{Contact, Standing};

use crate::Backend;
use crate::queues::{self, Depth, Listing};
use crate::status::node_id;

/// However many consoles are open, the queues are asked no more often than this.
const FRESH: Duration = Duration::from_secs(1);

#[derive(Serialize, ToSchema)]
#[schema(as = SupplierListing)]
struct Suppliers {
    suppliers: Vec<Supplier>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = SupplierStatus)]
struct Supplier {
    name: String,
    address: String,
    /// `up`, `failing`, `down` or `unknown`.
    standing: &'static str,
    /// The node that owns its link.
    node: Option<String>,
    wanted_binds: usize,
    window: usize,
    rate: Option<u32>,
    binds: Vec<Bind>,
    last_refusal: Option<Refusal>,
    /// Null if it did not answer.
    queue: Option<Depth>,
    /// Whether any of its queues is.
    is_paused: bool,
}

#[derive(Serialize, ToSchema)]
#[schema(as = CustomerListing)]
struct Customers {
    customers: Vec<Customer>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = CustomerStatus)]
struct Customer {
    name: String,
    /// `bound`, `unbound`, or `full` if it is at its `max_backlog`.
    standing: &'static str,
    bind_count: u64,
    max_binds: usize,
    rate: Option<u32>,
    has_webhook: bool,
    /// A node lists up to 5,000 in all.
    binds: Vec<Bind>,
    last_refusal: Option<Refusal>,
    /// Its messages in the queues of all suppliers that answered.
    queue: Depth,
    /// Its receipts and MOs. Null if it did not answer.
    mailbox: Option<Depth>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = BindStatus)]
struct Bind {
    /// `transceiver`, `transmitter` or `receiver`.
    mode: String,
    peer: String,
    node: String,
    #[schema(format = DateTime)]
    since: String,
}

/// A node forgets it when it stops.
#[derive(Serialize, ToSchema)]
#[schema(as = LastRefusal)]
struct Refusal {
    #[schema(format = DateTime)]
    at: String,
    /// `submit`; for a customer `login`; for a supplier `bind` or `connection`.
    what: String,
    why: String,
}

/// What all nodes say of one account.
#[derive(Default)]
struct Heard<'a> {
    node: Option<String>,
    binds: Vec<Bind>,
    last_refusal: Option<&'a view::Refused>,
}

impl<'a> Heard<'a> {
    fn by_name(
        reports: &'a [Arc<Report>],
        of: fn(&Report) -> &[Contact],
    ) -> BTreeMap<&'a str, Self> {
        let mut all = BTreeMap::<_, Self>::new();
        for report in reports {
            for contact in of(report) {
                let (heard, node) = (all.entry(&*contact.name).or_default(), node_id(report.node));
                heard.binds.extend(contact.binds.iter().map(|bound| Bind {
                    mode: bound.mode.clone(),
                    peer: bound.peer.clone(),
                    node: node.clone(),
                    since: web::time(bound.since),
                }));
                heard.node = Some(node);
                let refusals = heard.last_refusal.into_iter().chain(&contact.last_refusal);
                heard.last_refusal = refusals.max_by_key(|refusal| refusal.at);
            }
        }
        all
    }

    fn refusal(&self) -> Option<Refusal> {
        let view::Refused { at, what, why } = self.last_refusal?.clone();
        Some(Refusal { at: web::time(at), what, why })
    }
}

#[derive(Default)]
pub(crate) struct Depths {
    queues: Recent,
    mailboxes: Recent,
}

#[derive(Default)]
struct Recent(Mutex<Option<(Instant, Arc<Listing>)>>);

impl Recent {
    async fn or(&self, survey: impl Future<Output = Listing>) -> Arc<Listing> {
        let mut recent = self.0.lock().await;
        match &*recent {
            Some((at, listing)) if at.elapsed() < FRESH => listing.clone(),
            _ => {
                let listing = survey.await.into();
                recent.insert((Instant::now(), listing)).1.clone()
            }
        }
    }
}

fn totals<'a>(depths: impl Iterator<Item = (&'a str, &'a Depth)>) -> BTreeMap<&'a str, Depth> {
    let mut totals = BTreeMap::<_, Depth>::new();
    depths.for_each(|(name, depth)| totals.entry(name).or_default().add(depth));
    totals
}

pub(crate) fn api() -> OpenApiRouter<Backend> {
    OpenApiRouter::new().routes(routes!(list_suppliers)).routes(routes!(list_customers))
}

/// List the suppliers, with their binds and queues
#[utoipa::path(get, path = "/api/suppliers", responses((status = OK, body = Suppliers)))]
async fn list_suppliers(State(backend): State<Backend>) -> Json<Suppliers> {
    let Backend { view, seat, .. } = &backend;
    let listing = seat.depths.queues.or(queues::glance_at_queues(&backend)).await;
    let mut depths = totals(listing.queues.iter().map(|it| (&*it.supplier, &it.depth)));
    let reports = seat.attendance.reports();
    let mut heard = Heard::by_name(&reports, |report| &report.links);
    let supplier = |it: &Arc<catalogue::Supplier>| {
        let heard = heard.remove(&*it.name).unwrap_or_default();
        let has_answered = !listing.unanswered.contains(&it.name);
        Supplier {
            name: it.name.clone(),
            address: it.address.clone(),
            standing: match view.links.standing(&it.name) {
                Standing::Unknown => "unknown",
                Standing::Up => "up",
                Standing::Failing => "failing",
                Standing::Down => "down",
            },
            wanted_binds: it.binds + it.receiver_binds,
            window: it.window,
            rate: it.rate,
            last_refusal: heard.refusal(),
            node: heard.node,
            binds: heard.binds,
            queue: has_answered.then(|| depths.remove(&*it.name).unwrap_or_default()),
            is_paused: listing.pauses.iter().any(|pause| pause.supplier == it.name),
        }
    };
    Json(Suppliers { suppliers: view.catalogue.load().suppliers().map(supplier).collect() })
}

/// List the customers, with their binds, queues and mailboxes
#[utoipa::path(get, path = "/api/customers", responses((status = OK, body = Customers)))]
async fn list_customers(State(backend): State<Backend>) -> Json<Customers> {
    let Backend { view, seat, .. } = &backend;
    let (outbound, inbound) = tokio::join!(
        seat.depths.queues.or(queues::glance_at_queues(&backend)),
        seat.depths.mailboxes.or(queues::glance_at_mailboxes(&backend)),
    );
    let mut queues = totals(outbound.queues.iter().map(|it| (&*it.customer, &it.depth)));
    let mailboxes = inbound.mailboxes.iter();
    let mut mailboxes =
        totals(mailboxes.filter_map(|it| Some((it.customer.as_deref()?, &it.depth))));
    let silent = BTreeSet::from_iter(&inbound.unanswered);
    let reports = seat.attendance.reports();
    let mut heard = Heard::by_name(&reports, |report| &report.contacts);
    let mut counts = BTreeMap::<&str, u64>::new();
    for usage in reports.iter().flat_map(|report| &report.customers) {
        *counts.entry(&usage.customer).or_default() += u64::from(usage.binds);
    }
    let customer = |it: &Arc<catalogue::Customer>| {
        let (name, webhook) = (&*it.name, &it.webhook);
        let (heard, queue) =
            (heard.remove(name).unwrap_or_default(), queues.remove(name).unwrap_or_default());
        let bind_count = counts.get(name).copied().unwrap_or(0);
        Customer {
            name: name.into(),
            standing: match bind_count {
                _ if queue.total() >= it.max_backlog.into() => "full",
                0 => "unbound",
                _ => "bound",
            },
            bind_count,
            max_binds: it.max_binds,
            rate: it.rate,
            has_webhook: webhook.receipt_url.is_some() || webhook.mo_url.is_some(),
            last_refusal: heard.refusal(),
            binds: heard.binds,
            queue,
            mailbox: (!silent.contains(&it.name))
                .then(|| mailboxes.remove(name).unwrap_or_default()),
        }
    };
    Json(Customers { customers: view.catalogue.load().customers().map(customer).collect() })
}
