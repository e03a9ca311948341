//! Black-box tests of the built binary, as customers, suppliers and operators meet it.
//!
//! A scenario is a function of the engine, and [`on_both_engines`] makes two tests of it. Those
//! that need a broker or another program are ignored here and run by `scripts/test-all`.

/// Makes the tests `NAME::embedded` and `NAME::kafka` of each `fn NAME(Engine)`.
macro_rules! on_both_engines {
    (ignore = $reason:literal; $($scenario:ident),+ $(,)?) => {
        $(on_both_engines!(@pair [#[ignore = $reason]] $scenario);)+
    };
    ($($scenario:ident),+ $(,)?) => {
        $(on_both_engines!(@pair [] $scenario);)+
    };
    (@pair [$(#[$embedded:meta])?] $scenario:ident) => {
        mod $scenario {
            use crate::harness::Engine;

            #[test]
            $(#[$embedded])?
            fn embedded() {
                super::$scenario(Engine::Embedded);
            }

            #[test]
            #[ignore = "needs a Kafka broker: run scripts/test-all"]
            fn kafka() {
                super::$scenario(Engine::shared_kafka());
            }
        }
    };
}

mod api;
mod assembly;
mod balances;
mod binds;
mod capture;
mod catalogue;
#[cfg(target_os = "linux")]
mod cluster;
mod commands;
mod console;
mod crashes;
#[cfg(target_os = "linux")]
mod deployment;
mod dialects;
mod events;
mod exports;
mod failover;
mod harness;
#[cfg(target_os = "linux")]
mod hostile;
mod inquiries;
mod interop;
mod legacy;
mod links;
mod mo;
mod monitoring;
mod operator;
mod outages;
mod prices;
mod privacy;
mod queues;
mod rate_sheets;
mod receipts;
mod restarts;
mod retries;
mod roles;
mod routes;
mod security;
mod status;
mod text;
mod traces;
mod webhooks;
