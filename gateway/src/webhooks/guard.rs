//! Which addresses a customer's own URL may reach.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use catalogue::Webhook;
use catalogue::url::{BadUrl, Host, Url};

/// Refuses at once what could never be called. A name is judged only when it is dialled.
pub fn check_url(url: &str, webhook: &Webhook) -> Result<(), BadUrl> {
    let may_dial = |address: IpAddr| may_dial(address, webhook);
    let is_allowed = match Url::parse(url)?.origin.host {
        Host::Ipv4(address) => may_dial(address.into()),
        Host::Ipv6(address) => may_dial(address.into()),
        Host::Domain(name) => {
            name.trim_end_matches('.').rsplit('.').next() != Some("localhost")
                || may_dial(Ipv4Addr::LOCALHOST.into())
                || may_dial(Ipv6Addr::LOCALHOST.into())
        }
    };
    is_allowed.then_some(()).ok_or(BadUrl::Forbidden)
}

pub(super) fn may_dial(address: IpAddr, webhook: &Webhook) -> bool {
    webhook.allows(address)
        || match address.to_canonical() {
            IpAddr::V4(address) => is_public_v4(address),
            IpAddr::V6(address) => is_public_v6(address),
        }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    !matches!(
        address.octets(),
        // This host.
        [0 | 127, ..]
        // Private, and carriers' shared space.
        | [10, ..] | [172, 16..=31, ..] | [192, 168, ..] | [100, 64..=127, ..]
        // Link-local, where clouds keep their metadata, and Azure's host agent.
        | [169, 254, ..] | [168, 63, 129, 16]
        // Protocols' own, 6to4 relays and benchmarks.
        | [192, 0, 0, _] | [192, 88, 99, _] | [198, 18 | 19, ..]
        // Documentation.
        | [192, 0, 2, _] | [198, 51, 100, _] | [203, 0, 113, _]
        // Multicast, reserved and broadcast.
        | [224..=255, ..]
    )
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // NAT64, by which a host without IPv4 reaches everything else.
        [0x64, 0xff9b, 0, 0, 0, 0, ..] => is_public_v4((address.to_bits() as u32).into()),
        // Protocols' own (Teredo among them), documentation and 6to4.
        [0x2001, 0..0x200 | 0xdb8, ..] | [0x3fff, 0..0x1000, ..] | [0x2002, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::webhooks::tests::acme;

    fn judge(addresses: &str, webhook: &Webhook, expected: bool) {
        for address in addresses.split_whitespace() {
            assert_eq!(may_dial(address.parse().unwrap(), webhook), expected, "{address}");
        }
    }

    #[test]
    fn special_addresses_are_refused_in_every_form() {
        let addresses = "0.0.0.0 0.1.2.3 127.0.0.1 127.255.255.254 10.0.0.1 172.16.0.0 \
            172.31.255.255 192.168.1.1 100.64.0.0 100.127.255.255 169.254.0.1 192.0.0.1 192.0.2.1 \
            198.18.0.1 198.19.255.255 224.0.0.1 240.0.0.1 255.255.255.255 \
            :: ::1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 ::127.0.0.1 ::ffff:0:10.0.0.1 \
            64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1:: 2001::1 2001:db8::1 3fff::1 \
            100::1 fc00::1 fd00::1 fe80::1 fec0::1 ff02::1";
        judge(addresses, &Webhook::default(), false);
    }

    #[test]
    fn their_public_neighbours_are_not() {
        let addresses = "1.0.0.0 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 \
            172.15.255.255 172.32.0.0 192.169.0.0 198.20.0.0 223.255.255.255 \
            ::ffff:11.0.0.0 64:ff9b::11.0.0.0 2001:200::1 2a00::1";
        judge(addresses, &Webhook::default(), true);
    }

    #[test]
    fn the_operator_can_allow_a_range_and_no_more() {
        let webhook = &acme("allowed_networks = ['10.1.0.0/16']").webhook;
        judge("10.1.2.3 ::ffff:10.1.2.3 11.0.0.0", webhook, true);
        judge("10.2.0.0 127.0.0.1", webhook, false);
    }

    #[test]
    fn a_url_that_plainly_leads_inward_is_refused_at_the_door() {
        let loopback = &acme("allowed_networks = ['127.0.0.0/8']").webhook;
        let hosts = "127.0.0.1 127.1 2130706433 0x7f000001 0177.0.0.1 [::ffff:7f00:1] \
            LocalHost localhost. a.localhost a.test@127.0.0.1";
        for url in hosts.split_whitespace().map(|host| format!("http://{host}/hook")) {
            assert_eq!(check_url(&url, &Webhook::default()), Err(BadUrl::Forbidden), "{url}");
            assert_eq!(check_url(&url, loopback), Ok(()), "{url}");
        }
        assert_eq!(check_url("https://localhost.test/?a=%p", &Webhook::default()), Ok(()));
    }
}
