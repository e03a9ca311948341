//! A customer or a supplier. It sends each PDU until it is acknowledged, and answers as it likes.

use std::time::Duration;

use smpp::receipt::{self, Receipt, Report, State};
use smpp::{
    Answer, Bind, BindKind, CloseReason, Event, Request, Session, SessionConfig, Sm, Status,
};

use crate::ledger::Seen;
use crate::net::End;
use crate::plan::{BARRED, RESPONSE_TIMEOUT_MS};
use crate::scene::{Account, Actor, Ailment, Ms, Scene};
use crate::text::{Fate, Text};

const SESSION: SessionConfig = SessionConfig {
    window: 4,
    enquire_link_interval: Duration::ZERO,
    response_timeout: Duration::from_secs(7),
    bind_timeout: Duration::from_secs(10),
    dialect: smpp::Dialect::COMMON,
};
const SLOW_MS: Ms = 300;
const RETRY_MS: Ms = 600;

enum Item {
    Pdu { text: usize, index: usize },
    Receipt(Box<Sm>),
}

struct Response {
    at: Ms,
    request: Request,
    outcome: Result<String, Status>,
    is_lost: bool,
    /// The gateway may give up on it, and use its place in the window again.
    is_late: bool,
}

struct Line {
    pipe: usize,
    session: Session<Item>,
    responses: Vec<Response>,
}

pub struct Peer {
    pub account: Account,
    lines: Vec<Line>,
    /// Each with the time from which it may be sent.
    queue: Vec<(Ms, Item)>,
}

impl Peer {
    pub fn new(account: Account, scene: &mut Scene) -> Self {
        let mut queue = Vec::new();
        for (text, it) in scene.plan.texts.iter().enumerate().filter(|(_, it)| it.from == account) {
            let item = |index| (it.at + scene.rng.u64(..40), Item::Pdu { text, index });
            queue.extend((0..it.pdus.len()).map(item));
        }
        scene.wake(Actor::Peer(account), 0);
        Self { account, lines: Vec::new(), queue }
    }

    pub fn lines(&self) -> usize {
        self.lines.len()
    }

    /// Whether all that it had to send is acknowledged.
    pub fn is_done(&self) -> bool {
        self.queue.is_empty() && self.lines.iter().all(|line| line.session.in_flight() == 0)
    }

    pub fn open(&mut self, pipe: usize, scene: &mut Scene) {
        let now = scene.clock().instant;
        let session = match self.account {
            Account::Supplier(_) => Session::server(SESSION, now),
            Account::Customer(_) => {
                let is_absent = scene.absent == Some(self.account);
                let kind = if is_absent { BindKind::Transmitter } else { BindKind::Transceiver };
                Session::client(SESSION, Bind::new(kind, self.account.to_string(), "pw"), now)
            }
        };
        trace!(scene, "{} is connected to node {}", self.account, scene.pipes[pipe].socket.node);
        self.lines.push(Line { pipe, session, responses: Vec::new() });
        let pipes = self.lines.iter().map(|line| &scene.pipes[line.pipe]);
        let binds = pipes.filter(|pipe| pipe.frozen_until <= scene.now).count();
        scene.ledger.connected(self.account, binds);
        scene.wake(Actor::Peer(self.account), scene.now);
    }

    pub fn unbind(&mut self, scene: &mut Scene) {
        self.lines.iter_mut().for_each(|line| line.session.unbind(scene.clock().instant));
        scene.wake(Actor::Peer(self.account), scene.now);
    }

    pub fn turn(&mut self, scene: &mut Scene) {
        let (now, mut lines) = (scene.clock().instant, std::mem::take(&mut self.lines));
        for line in &mut lines {
            let has_ended = scene.read(End::Peer(line.pipe), &mut line.session);
            line.respond(scene.now);
            self.take_events(line, scene);
            if has_ended {
                line.session.abort(CloseReason::PeerClosed);
                self.take_events(line, scene);
            }
        }
        while let Some(due) = self.queue.iter().position(|(at, _)| *at <= scene.now) {
            let open = lines.iter_mut().filter(|line| line.session.room() > 0);
            let Some(line) = scene.rng.choice(open.collect::<Vec<_>>()) else { break };
            let (_, item) = self.queue.remove(due);
            let sm = match &item {
                Item::Receipt(sm) => Sm::clone(sm),
                &Item::Pdu { text, index } => {
                    scene.ledger.journeys[text].sent[index] += 1;
                    scene.plan.texts[text].pdus[index].clone()
                }
            };
            line.session.send(now, &sm, item);
        }
        for line in &mut lines {
            scene.write(End::Peer(line.pipe), &mut line.session);
            if line.session.is_over() {
                scene.close(End::Peer(line.pipe));
            }
        }
        lines.retain(|line| !line.session.is_over());
        let timers = lines.iter().filter_map(|line| Some(scene.ms(line.session.poll_timeout()?)));
        let responses = lines.iter().flat_map(|line| &line.responses).map(|it| it.at);
        let items = self.queue.iter().map(|(at, _)| *at).filter(|at| *at > scene.now);
        if let Some(at) = timers.chain(responses).chain(items).min() {
            scene.wake(Actor::Peer(self.account), at);
        }
        self.lines = lines;
    }

    fn take_events(&mut self, line: &mut Line, scene: &mut Scene) {
        while let Some(event) = line.session.poll_event(scene.clock().instant) {
            match event {
                Event::BindRequested(_) => line.session.accept_bind(),
                Event::Message { request, sm } => self.receive(line, request, sm, scene),
                Event::Answered { tag, answer } => self.answered(line.pipe, tag, answer, scene),
                Event::Closed(why) => trace!(scene, "{}'s connection: {why}", self.account),
                _ => {}
            }
        }
    }

    fn answered(&mut self, pipe: usize, item: Item, answer: Answer, scene: &mut Scene) {
        if let Item::Pdu { text, index } = item {
            trace!(scene, "{} sent PDU {index} of text {text}: {answer:?}", self.account);
        }
        if matches!(answer, Answer::Refused(Status::SUBMIT_FAILED)) {
            scene.ledger.refused_for_money += 1;
        }
        match (answer, item) {
            (Answer::Accepted { message_id }, Item::Pdu { text, index }) => {
                scene.ledger.acknowledged(text, index, message_id, pipe);
            }
            (Answer::Accepted { .. }, Item::Receipt(_)) => {}
            (_, item) => self.queue.push((scene.now + scene.rng.u64(1..RETRY_MS), item)),
        }
    }

    fn receive(&mut self, line: &mut Line, request: Request, sm: Sm, scene: &mut Scene) {
        let manners = scene.plan.manners;
        let is_supplier = matches!(self.account, Account::Supplier(_));
        let held = line.responses.iter().filter(|it| !it.is_late).count();
        scene.ledger.arrived(self.account, held + 1, scene.now);
        let is_failing = scene.ailments.get(&self.account) == Some(&Ailment::Failing);
        let mut outcome = match is_failing || scene.chance(manners.try_later) {
            true if is_supplier && scene.rng.bool() => Err(Status::THROTTLED),
            true => Err(Status::TRY_LATER),
            false => Ok(String::new()),
        };
        let handset = if is_supplier { &sm.destination } else { &sm.source };
        let number = Text::number(&handset.text).expect("a PDU is for a handset of ours");
        let text = &scene.plan.texts[number];
        if receipt::is_receipt(&sm) {
            let Receipt { id, state, .. } = Receipt::parse(&sm).expect("a receipt can be read");
            trace!(scene, "{} gets {state} for {id:?} of text {number}: {outcome:?}", self.account);
            let seen = Seen { state, pipe: line.pipe, is_taken: outcome.is_ok() };
            scene.ledger.journeys[number].receipts.entry(id).or_default().push(seen);
        } else if let Some((part, reference)) = text.recognise(sm.clone()) {
            let fate = text.fate_at(self.account, part);
            if is_supplier && outcome.is_ok() {
                outcome = self.judge(sm, fate, scene);
            }
            trace!(scene, "{} gets part {part} of text {number}: {outcome:?}", self.account);
            if outcome.is_ok() {
                scene.ledger.journeys[number].taken[part].push((self.account, reference));
            }
        } else {
            scene.ledger.changed.push((number, sm));
        }

        let (is_lost, is_late) =
            (scene.chance(if is_failing { 0.8 } else { manners.lost }), scene.chance(manners.late));
        let longest = if scene.chance(manners.slow) { SLOW_MS } else { 2 };
        let delay = scene.rng.u64(..longest) + u64::from(is_late) * (RESPONSE_TIMEOUT_MS - 20);
        if is_lost || is_late {
            trace!(scene, "  and its response will be {}", if is_lost { "lost" } else { "late" });
            scene.ledger.excuse(self.account, 1);
        }
        line.responses.push(Response { at: scene.now + delay, request, outcome, is_lost, is_late });
    }

    /// A supplier's answer to a part. The receipt may well leave before it.
    fn judge(&mut self, sm: Sm, fate: Fate, scene: &mut Scene) -> Result<String, Status> {
        let id = format!("{:x}", scene.rng.u64(1 << 60..));
        let state = match fate {
            Fate::Refused => return Err(Status::INVALID_DESTINATION),
            Fate::Barred | Fate::BarredLate => return Err(BARRED),
            Fate::NoReceipt => return Ok(id),
            Fate::Delivered => State::Delivered,
            Fate::Undeliverable => State::Undeliverable,
        };
        if sm.registered_delivery != 0 {
            let now = scene.clock().wall.0;
            let report = Report {
                id: id.as_bytes(),
                state,
                error: 0,
                submitted_at_ms: now,
                done_at_ms: now,
            };
            let at = scene.now + if scene.rng.bool() { 0 } else { scene.rng.u64(..SLOW_MS) };
            self.queue.push((at, Item::Receipt(report.to_sm(sm.source, sm.destination).into())));
        }
        Ok(id)
    }
}

impl Line {
    fn respond(&mut self, now: Ms) {
        for response in self.responses.extract_if(.., |response| response.at <= now) {
            let length = self.session.output().len();
            let outcome = response.outcome.as_ref().map(String::as_bytes).map_err(|it| *it);
            self.session.respond(response.request, outcome);
            if response.is_lost {
                // A PDU starts with its length. An unbind may follow this one.
                let mut written = self.session.output().split_off(length);
                let lost = written.first_chunk().map_or(0, |it| u32::from_be_bytes(*it));
                self.session.output().extend(written.split_off(lost as usize));
            }
        }
    }
}
