//! Sequence numbers, and the messages that await an answer.

use std::collections::VecDeque;
use std::time::Instant;

use crate::codec::Command;

const MAX_SEQUENCE: u32 = 0x7FFF_FFFF;
/// How many timed-out messages may await a late answer, unless the window is wider.
const MAX_LATE: usize = 1024;

struct Pending<T> {
    command: Command,
    sequence: u32,
    deadline: Instant,
    tag: T,
}

/// Kept in the order sent, which is the order of deadlines and nearly always of answers.
pub struct Window<T> {
    pending: VecDeque<Pending<T>>,
    /// Messages whose time ran out. Each keeps its slot while the peer may still be working on it.
    overdue: VecDeque<u32>,
    /// Timed-out messages whose answers the caller still wants.
    late: VecDeque<(u32, T)>,
    /// No time runs out before this, since the peer is answering in order, however slowly.
    patient_until: Option<Instant>,
    last_sequence: u32,
    /// The counter has come round to a message still in flight.
    lapped: bool,
}

impl<T> Window<T> {
    pub fn new() -> Self {
        let (pending, overdue, late) = Default::default();
        Self { pending, overdue, late, patient_until: None, last_sequence: 0, lapped: false }
    }

    pub fn len(&self) -> usize {
        self.pending.len()
    }

    pub fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    pub fn next_sequence(&mut self) -> u32 {
        loop {
            let next = self.last_sequence % MAX_SEQUENCE + 1;
            self.last_sequence = next;
            self.late.pop_front_if(|(sequence, _)| *sequence == next);
            // The counter meets the oldest message first, so until then no search is needed.
            self.lapped = self.pending.front().is_some_and(|p| self.lapped || p.sequence == next);
            if !self.lapped || self.pending.iter().all(|p| p.sequence != next) {
                return next;
            }
        }
    }

    pub fn push(&mut self, command: Command, sequence: u32, deadline: Instant, tag: T) {
        self.pending.push_back(Pending { command, sequence, deadline, tag });
    }

    /// Takes the message that an answer is for. If that was the oldest, the rest have until `renewed`.
    pub fn take(&mut self, response: Command, sequence: u32, renewed: Instant) -> Option<T> {
        if let Some(index) = self.overdue.iter().position(|late| *late == sequence) {
            self.overdue.remove(index);
            self.patient_until = Some(renewed);
            return None;
        }
        let index = self
            .pending
            .iter()
            .position(|p| p.sequence == sequence && response.answers(p.command))?;
        if index == 0 {
            self.patient_until = Some(renewed);
        }
        // The peer has got past them.
        self.overdue.clear();
        self.pending.remove(index).map(|p| p.tag)
    }

    pub fn take_oldest(&mut self) -> Option<T> {
        self.pending.pop_front().map(|p| p.tag)
    }

    pub fn time_out_oldest(&mut self) -> Option<(u32, T)> {
        let Pending { sequence, tag, .. } = self.pending.pop_front()?;
        self.overdue.push_back(sequence);
        Some((sequence, tag))
    }

    pub fn await_late(&mut self, sequence: u32, tag: T, window: usize) {
        if self.late.len() >= MAX_LATE.max(window) {
            self.late.pop_front();
        }
        self.late.push_back((sequence, tag));
    }

    pub fn take_late(&mut self, sequence: u32) -> Option<T> {
        let index = self.late.iter().position(|(late, _)| *late == sequence)?;
        self.late.remove(index).map(|(_, tag)| tag)
    }

    pub fn overdue(&self) -> usize {
        self.overdue.len()
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.pending.front().and_then(|p| self.patient_until.max(Some(p.deadline)))
    }

    /// Brings every later deadline forward to `limit`.
    pub fn hurry(&mut self, limit: Instant) {
        self.patient_until = None;
        self.pending.iter_mut().for_each(|p| p.deadline = p.deadline.min(limit));
    }

    pub fn shrink(&mut self) {
        self.pending.shrink_to_fit();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sequence_numbers_wrap_to_one_and_skip_those_in_flight() {
        let mut window = Window::new();
        for sequence in [1, 2, 4] {
            window.push(Command::SUBMIT_SM, sequence, Instant::now(), ());
        }
        window.last_sequence = MAX_SEQUENCE - 1;
        assert_eq!([(); 3].map(|()| window.next_sequence()), [MAX_SEQUENCE, 3, 5]);
    }
}
