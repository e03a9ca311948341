//! Where a message stands, read from its events.

use proto::events::{Cause, Event, Kind, State};
use proto::records::Id;
use stream::Timestamp;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    /// It is stored, but history has yet to hear of it: its other parts have not all come, or a
    /// stage is behind. Only the id, the customer and the time of acceptance are known.
    #[default]
    Arriving,
    /// It waits for its supplier, its next try or its scheduled time.
    Queued,
    /// The supplier has it, and has not said how it ended.
    Sent,
    Ended,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Status {
    /// The message's own, which is that of its first part.
    pub id: Id,
    pub customer: String,
    pub phase: Phase,
    pub state: State,
    /// Why it failed, or why it was last delayed or rerouted.
    pub cause: Cause,
    pub peer_error: String,
    pub source: String,
    pub destination: String,
    /// As the customer submitted them.
    pub parts: u32,
    /// The one that has it, or had it last. Empty if it was never routed.
    pub supplier: String,
    pub accepted_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub retry_at: Option<Timestamp>,
    pub sent_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
}

impl Status {
    pub(super) fn arriving(id: Id, customer: &str) -> Self {
        let (customer, accepted_at) = (customer.into(), id.time());
        Self { id, customer, accepted_at, state: State::Pending, ..Self::default() }
    }

    /// From events in order of sequence. `None` until the first of them is there.
    pub(super) fn of(id: Id, events: &[Event]) -> Option<Self> {
        let find = |kind| events.iter().rfind(|event| event.kind() == kind);
        let time = |millis| (millis > 0).then_some(Timestamp(millis));
        let (accepted, ended) = (find(Kind::Accepted)?, find(Kind::Ended));
        // What becomes of its receipts says nothing new of the message.
        let is_turn = |event: &&Event| {
            !matches!(event.kind(), Kind::ReceiptAcknowledged | Kind::ReceiptDropped)
        };
        let last = ended.or_else(|| events.iter().rfind(is_turn))?;
        let phase = match last.state() {
            _ if ended.is_some() => Phase::Ended,
            State::Pending => Phase::Queued,
            _ => Phase::Sent,
        };
        Some(Self {
            id,
            customer: accepted.customer.clone(),
            phase,
            state: last.state(),
            cause: last.cause(),
            peer_error: last.peer_error.clone(),
            source: accepted.source.clone(),
            destination: accepted.destination.clone(),
            parts: accepted.parts,
            supplier: last.supplier.clone(),
            accepted_at: Timestamp(accepted.accepted_at),
            expires_at: time(accepted.expires_at),
            retry_at: time(last.retry_at),
            sent_at: find(Kind::Sent).map(|event| Timestamp(event.time)),
            ended_at: ended.map(|event| Timestamp(event.time)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(turns: &[(Kind, State, &str)]) -> Option<Status> {
        let events = turns.iter().zip(1..).map(|((kind, state, supplier), time)| Event {
            kind: (*kind).into(),
            state: (*state).into(),
            supplier: supplier.to_string(),
            time,
            ..Event::default()
        });
        Status::of(Id::default(), &Vec::from_iter(events))
    }

    #[test]
    fn the_last_turn_gives_the_phase_and_the_supplier() {
        let life = [
            (Kind::Accepted, State::Pending, "a"),
            (Kind::Rerouted, State::Pending, "b"),
            (Kind::Sent, State::Sent, "b"),
            (Kind::Ended, State::Delivered, "b"),
            (Kind::ReceiptAcknowledged, State::Delivered, "b"),
        ];
        let after = |count| status(&life[..count]).unwrap();
        let phases = [1, 2, 3, 4, 5].map(|count| after(count).phase);
        assert_eq!(phases, [Phase::Queued, Phase::Queued, Phase::Sent, Phase::Ended, Phase::Ended]);
        assert_eq!([after(1).supplier, after(2).supplier], ["a", "b"]);
        assert_eq!((after(5).sent_at, after(5).ended_at), (Some(Timestamp(3)), Some(Timestamp(4))));
        assert_eq!(status(&life[1..]), None, "nothing says whose message it is");
    }

    #[test]
    fn sent_is_final_only_once_it_has_ended_so() {
        let life = [(Kind::Accepted, State::Pending, ""), (Kind::Ended, State::Sent, "")];
        let status = status(&life).unwrap();
        assert_eq!((status.phase, status.state), (Phase::Ended, State::Sent));
    }
}
