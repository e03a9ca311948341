//! What `route explain` is asked, and what it answers.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A message that is not sent.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Question {
    /// It comes from a handset.
    pub mo: bool,
    /// Who submits an MT. It may be left out if there is only one.
    pub customer: Option<String>,
    /// Who delivers an MO. Its profile says how to read the numbers.
    pub supplier: Option<String>,
    pub from: String,
    pub to: String,
    pub text: String,
    pub service_type: String,
    pub priority_flag: u8,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Explanation {
    /// Null if the answer comes from a file, which knows nothing of links and opt-outs.
    pub catalogue_version: Option<u64>,
    pub mo: bool,
    /// Who submits an MT, or who gets an MO.
    pub customer: Option<String>,
    pub from: String,
    pub to: String,
    pub country: Option<String>,
    pub network: Option<String>,
    pub class: Option<String>,
    /// Null for a message that goes somewhere.
    pub failure: Option<Failure>,
    /// The routes before the one that matches.
    pub passed_over: Vec<Miss>,
    pub route: Option<String>,
    pub lane: Option<String>,
    pub rewritten_from: Option<String>,
    pub rewritten_to: Option<String>,
    /// The tags of the TLVs that the route adds.
    pub tlvs: Vec<u32>,
    /// What the customer pays for one part, as an exact decimal.
    pub price: Option<String>,
    pub currency: Option<String>,
    /// In the order in which they are tried, and then those that are left out.
    pub suppliers: Vec<Candidate>,
    /// The keyword that chose an MO's customer.
    pub keyword: Option<String>,
    /// The parts in which an MO reaches its customer.
    pub parts: Option<usize>,
    /// The customers that an MO opts its handset out of.
    pub stops: Vec<String>,
    /// The customers that an MO opts its handset back in to.
    pub starts: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Failure {
    /// The command_status that refuses the PDU. Null for a message that fails after it is accepted.
    pub status: Option<String>,
    /// As events spell it.
    pub cause: Option<String>,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Miss {
    pub route: String,
    /// The keys of the conditions that the message fails.
    pub conditions: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Candidate {
    pub supplier: String,
    /// `up`, `down`, `failing` or `unknown`.
    pub standing: String,
    /// How many of 100 such messages go there first.
    pub percent: f64,
    /// For one part, as an exact decimal.
    pub cost: Option<String>,
    pub currency: Option<String>,
    /// On the whole message, in the currency of the price.
    pub margin: Option<String>,
    pub parts: Option<usize>,
    /// Why the text cannot be sent there, as events spell it.
    pub cause: Option<String>,
}
