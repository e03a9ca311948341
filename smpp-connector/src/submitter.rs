//! Takes a supplier's messages from its outbox, spreads them over the binds, and reports the answers.

use std::time::Instant;

use catalogue::{Reaction, Supplier};
use edge::{Now, Pdu, Tag};
use proto::records::{Answers, Outbound};
use smpp::{Answer, Status};
use stream::Timestamp;
use stream::outbox::{Taker, Ticket};
use view::View;

use crate::bind::Bind;
use crate::handover::can_move;
use crate::pacer::Pacer;

/// A paced link holds this share of a second's parts unstarted, which others' messages wait behind.
const AHEAD_SHARE: u32 = 10;

pub struct Submitter {
    pub taker: Taker<Outbound>,
    pub pacer: Pacer,
    /// The bind that started the last message.
    last_used: usize,
    view: View,
}

impl Submitter {
    pub fn new(taker: Taker<Outbound>, pacer: Pacer, view: View) -> Self {
        Self { taker, pacer, last_used: 0, view }
    }

    /// Asks the outbox for enough to keep the link busy, or hands all back.
    pub fn ask(&mut self, can_submit: bool, supplier: &Supplier) {
        let slots = (supplier.binds * supplier.window) as u32;
        let paced = self.pacer.rate().map_or(u32::MAX, |rate| rate.div_ceil(AHEAD_SHARE));
        self.taker.want(if can_submit { paced.clamp(1, 2 * slots) } else { 0 });
    }

    pub fn submit(&mut self, binds: &mut [Bind], supplier: &Supplier, now: Now) {
        while self.pacer.ready_at() <= now.instant {
            // A message under way goes first. Among equals, binds take turns.
            let count = binds.len();
            let order = (0..count).map(|back| (self.last_used + count - back) % count);
            let open = order.filter(|index| binds[*index].room() > 0);
            let rank = |index: &usize| (binds[*index].sender.is_busy(), binds[*index].room());
            let Some(index) = open.max_by_key(rank) else { return };
            let bind = &mut binds[index];
            if !bind.sender.is_busy() {
                let Some((ticket, outbound)) = self.taker.take(now.wall) else { return };
                let pdus = submits(&outbound, supplier, &self.view, now.wall);
                self.settle(bind.sender.start(ticket, pdus));
                self.last_used = index;
                // It holds too little to last until an answer comes.
                if self.pacer.rate().is_some() {
                    self.taker.ask_again();
                }
            }
            if let Some(session) = bind.session.as_mut().filter(|_| bind.sender.is_busy()) {
                bind.sender.send_next(session, now);
                self.pacer.spend(now.instant);
            }
        }
    }

    pub fn answered(
        &mut self,
        (tag, answer): (Tag, Answer),
        bind: &mut Bind,
        supplier: &Supplier,
        now: Instant,
    ) {
        match answer {
            Answer::Accepted { .. } => self.pacer.accepted(now),
            // The supplier no longer counts us as bound.
            Answer::Refused(Status::INVALID_BIND_STATE) => {
                bind.session.iter_mut().for_each(|session| session.unbind(now));
            }
            Answer::Refused(status) => match supplier.profile.statuses.reaction(status) {
                Reaction::SlowDown => self.pacer.throttled(now),
                Reaction::Retry => self.pacer.told_to_try_later(now),
                Reaction::Reroute | Reaction::Fail => {}
            },
            Answer::Unanswered if bind.session.as_mut().is_some_and(|it| it.await_late(tag)) => {
                bind.warn("a submit had no answer within response_timeout");
                return bind.sender.await_late(tag, now + supplier.response_timeout / 2);
            }
            Answer::Unanswered => {}
        }
        self.settle(bind.sender.answered(tag, answer));
    }

    /// Reports the messages that the bind can take no further.
    pub fn give_up(&mut self, bind: &mut Bind, now: Instant) {
        let can_hear = bind.session.as_ref().is_some_and(|session| !session.is_over());
        while let Some(tag) = bind.sender.next_forlorn(can_hear.then_some(now)) {
            self.settle(bind.sender.answered(tag, Answer::Unanswered));
        }
        if !bind.can_submit() {
            self.settle(bind.sender.abandon());
        }
    }

    fn settle(&mut self, tried: Option<(Ticket, Answers)>) {
        if let Some((ticket, answers)) = tried {
            self.taker.settle(ticket, &answers);
        }
    }
}

/// None, if the outbox must look at the message again.
fn submits(outbound: &Outbound, supplier: &Supplier, view: &View, now: Timestamp) -> Vec<Pdu> {
    let Outbound { message, tries } = outbound;
    if edge::needs_refit(message, tries, &supplier.profile)
        || can_move(outbound) && routing::is_loss(message, view, now)
    {
        return Vec::new();
    }
    let mut pdus = edge::pdus(message, tries, &supplier.profile, now);
    for Pdu { sm, .. } in &mut pdus {
        sm.registered_delivery = crate::inbound::registered_delivery(message, supplier);
    }
    pdus
}
