//! Stores what a supplier sends, and answers it once it is stored.

use catalogue::Supplier;
use foldhash::HashMap;
use proto::Ids;
use proto::topics::{PARTS, RESULTS};
use smpp::{Request, Sm, Status};
use stream::{Outgoing, Timestamp};

use crate::bind::Bind;
use crate::inbound::Inbound;

#[derive(Default)]
pub struct Reception {
    ids: Ids,
    /// By ticket: each request that is being stored, and the connection that it came over.
    owed: HashMap<u64, (u64, Request)>,
    tickets: u64,
}

impl Reception {
    pub fn receive(
        &mut self,
        (request, sm): (Request, Sm),
        bind: &mut Bind,
        supplier: &Supplier,
        out: &mut Outgoing,
        now: Timestamp,
    ) {
        let is_bound = bind.is_bound();
        self.tickets += 1;
        let inbound = Inbound::read(sm, supplier, bind.connection, &mut self.ids, now);
        // While unbinding, an answer may not be heard. A receipt is stored even so, since a repeat
        // of it does no harm, and some suppliers send each only once.
        let outcome = match inbound {
            Inbound::Receipt(result) => {
                out.store_whole(&RESULTS, supplier.name.as_bytes(), result, self.tickets);
                (!is_bound).then(|| Err(try_later(supplier)))
            }
            Inbound::Mo(_) if !is_bound => Some(Err(try_later(supplier))),
            Inbound::Mo(part) => {
                out.store_whole(&PARTS, &part.key(), part, self.tickets);
                None
            }
            Inbound::UnreadableReceipt => {
                bind.warn("ignoring receipts that have no id or no state");
                Some(Ok(&[][..]))
            }
            Inbound::Refused(status) => {
                bind.warn(format_args!("refusing malformed MOs with {status}"));
                Some(Err(status))
            }
        };
        match (outcome, &mut bind.session) {
            (Some(outcome), Some(session)) => session.respond(request, outcome),
            _ => _ = self.owed.insert(self.tickets, (bind.connection, request)),
        }
    }

    /// Gives the answers that waited for the engine.
    pub fn answer(
        &mut self,
        tickets: &[u64],
        is_stored: bool,
        binds: &mut [Bind],
        supplier: &Supplier,
    ) {
        let outcome = if is_stored { Ok(&[][..]) } else { Err(try_later(supplier)) };
        for (connection, request) in tickets.iter().filter_map(|ticket| self.owed.remove(ticket)) {
            let bind = binds.iter_mut().find(|bind| bind.connection == connection);
            if let Some(session) = bind.and_then(|bind| bind.session.as_mut()) {
                session.respond(request, outcome);
            }
        }
    }
}

pub fn try_later(supplier: &Supplier) -> Status {
    supplier.profile.statuses.try_later.unwrap_or(Status::TRY_LATER)
}
