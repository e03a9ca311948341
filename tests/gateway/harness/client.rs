//! A customer's bind.

use std::net::SocketAddr;
use std::ops::Deref;

use bytes::Bytes;
use simulator::{Customer, CustomerError, Text};
use smpp::receipt::{Receipt, State};
use smpp::{Bind, BindKind, CloseReason, Sm, Status};

use super::{HANDSET, SENDER, single, wait};

pub struct Client(Customer);

impl Client {
    #[track_caller]
    pub fn bind(
        gateway: SocketAddr,
        kind: BindKind,
        system_id: &str,
        password: &str,
    ) -> Result<Self, Status> {
        match wait("a bind", Customer::bind(gateway, Bind::new(kind, system_id, password))) {
            Ok(customer) => Ok(Self(customer)),
            Err(CustomerError::Closed(CloseReason::BindRefused(status))) => Err(status),
            Err(error) => panic!("cannot bind: {error}"),
        }
    }

    #[track_caller]
    pub fn try_submit(&self, sm: &Sm) -> Result<Bytes, Status> {
        match wait("a submit_sm_resp", self.0.submit(sm)) {
            Ok(id) => Ok(id),
            Err(CustomerError::Refused(status)) => Err(status),
            Err(error) => panic!("cannot submit: {error}"),
        }
    }

    #[track_caller]
    pub fn submit(&self, sm: &Sm) -> Bytes {
        self.try_submit(sm).unwrap()
    }

    #[track_caller]
    pub fn submit_all(&self, parts: &[Sm]) -> Vec<Bytes> {
        let ids = wait("every submit_sm_resp", self.0.submit_all(parts));
        ids.into_iter().collect::<Result<_, _>>().unwrap()
    }

    /// Submits a text in as many parts as it takes, each asking for a receipt.
    #[track_caller]
    pub fn send(&self, text: &str) -> Vec<Bytes> {
        self.submit_all(&self.0.compose(SENDER, HANDSET, text).unwrap())
    }

    /// Submits this many short messages, each with a text of its own.
    #[track_caller]
    pub fn send_many(&self, count: usize) -> Vec<Bytes> {
        self.submit_all(&Vec::from_iter((0..count).map(|n| single(&format!("message {n}")))))
    }

    #[track_caller]
    pub fn delivery(&self) -> Sm {
        wait("a deliver_sm", self.0.next_delivery()).unwrap()
    }

    #[track_caller]
    pub fn receipt(&self) -> Receipt {
        wait("a receipt", self.0.next_receipt()).unwrap()
    }

    #[track_caller]
    pub fn text(&self) -> Text {
        wait("an MO", self.0.next_text()).unwrap()
    }

    /// Checks that the next receipts are for just these ids, in any order, and in this state.
    #[track_caller]
    pub fn expect_receipts(&self, ids: &[Bytes], state: State) -> Vec<Receipt> {
        let (mut awaited, mut receipts) = (ids.to_vec(), Vec::new());
        while !awaited.is_empty() {
            let receipt = self.receipt();
            let Some(index) = awaited.iter().position(|id| *id == receipt.id) else {
                panic!("{receipt:?} is for none of {awaited:?}")
            };
            awaited.swap_remove(index);
            assert_eq!(receipt.state, state, "{receipt:?}");
            receipts.push(receipt);
        }
        receipts
    }

    #[track_caller]
    pub fn expect_delivered(&self, ids: &[Bytes]) {
        self.expect_receipts(ids, State::Delivered);
    }

    /// As `expect_receipts`, with this `err:` field.
    #[track_caller]
    pub fn expect_failed(&self, ids: &[Bytes], state: State, error: &str) {
        for receipt in self.expect_receipts(ids, state) {
            assert_eq!(receipt.error, error, "{receipt:?}");
        }
    }

    /// Sends one more message all the way round, and checks that nothing arrives ahead of its
    /// receipt. The supplier sees it as "marker".
    #[track_caller]
    pub fn expect_nothing_more(&self) {
        let id = self.submit(&single("marker"));
        let next = self.delivery();
        assert_eq!(Receipt::parse(&next).map(|receipt| receipt.id), Some(id), "{next:?}");
    }

    #[track_caller]
    pub fn unbind(self) {
        wait("an unbind_resp", self.0.unbind()).unwrap();
    }
}

impl Deref for Client {
    type Target = Customer;

    fn deref(&self) -> &Customer {
        &self.0
    }
}
