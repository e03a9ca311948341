//! An operator's test message, sent as a customer.

use std::sync::Arc;

use stream::{Node, Timestamp};
use web::Problem;

use super::message::Message;
use super::problems::{Form, invalid};
use crate::Accounts;
use crate::http::{Accepted, Api, Caller};

/// It meets the customer's rules and limits. The customer never had its id, so it gets no receipt.
pub async fn send_as(
    node: Node,
    accounts: Arc<Accounts>,
    customer: &str,
    (from, to, text): (Option<String>, String, String),
) -> Result<Accepted, Problem> {
    let login = accounts.act_as(customer);
    let unknown = || invalid(format_args!("there is no customer {customer:?}")).field("customer");
    let caller = Caller::new(login.ok_or_else(unknown)?);
    let (send_at, valid_for, receipt_url, reference) = Default::default();
    let message = Message { to, from, text, send_at, valid_for, receipt_url, reference };
    let submission = message.submission(&caller.customer, Timestamp::now());
    let mut submission = submission.map_err(|it| Form::Single.mistake(0, it))?;
    submission.sm.registered_delivery = 0;

    let api = Api { node, accounts, desk: <_>::default(), budget: <_>::default() };
    let mut accepted = tokio::select! {
        accepted = api.submit(&caller, vec![submission]) => accepted,
        () = api.desk.run(api.node.port()) => unreachable!("a desk runs until it is dropped"),
    }
    .map_err(|it| Form::Single.rejection(it))?;
    Ok(accepted.remove(0))
}
