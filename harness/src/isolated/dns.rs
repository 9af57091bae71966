//! The name server inside a sandbox. Every name resolves to an address of its own, so the address of a
//! connection shows which name the agent looked up.

use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use dryworld_isolation::ADDRESS_BLOCK;
use dryworld_sim::Destination;
use simple_dns::rdata::{MX, RData};
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE};
use tokio::net::UdpSocket;

use super::SandboxNetwork;

const MAX_NAMES: usize = 250;
const MAX_QUERY_BYTES: usize = 1_500;
const TIME_TO_LIVE: u32 = 3_600;

/// The table of the names that have been looked up. The name at index `n` has the address that ends in `n +
/// 1`.
#[derive(Default)]
pub(super) struct NameTable(Vec<String>);

impl NameTable {
    pub(super) fn name_of(&self, address: IpAddr) -> Option<&str> {
        let IpAddr::V4(address) = address else { return None };
        let [block @ .., last] = address.octets();
        if block != ADDRESS_BLOCK {
            return None;
        }
        self.0.get(usize::from(last).checked_sub(1)?).map(String::as_str)
    }

    /// The address of `name`, which is added if it is new. `None` if the table is full.
    fn address_of(&mut self, name: &str) -> Option<Ipv4Addr> {
        if name == "localhost" {
            return Some(Ipv4Addr::LOCALHOST);
        }
        if self.0.len() < MAX_NAMES && !self.0.iter().any(|known| known == name) {
            self.0.push(name.to_owned());
        }
        let [a, b, c] = ADDRESS_BLOCK;
        Some(Ipv4Addr::new(a, b, c, self.0.iter().position(|known| known == name)? as u8 + 1))
    }
}

impl SandboxNetwork {
    pub(super) fn serve_dns(self: &Arc<Self>, socket: std::net::UdpSocket) -> io::Result<()> {
        let (socket, network) = (UdpSocket::from_std(socket)?, Arc::clone(self));
        let address = socket.local_addr()?;
        tokio::spawn(async move {
            let mut query = [0; MAX_QUERY_BYTES];
            while let Ok((length, client)) = socket.recv_from(&mut query).await {
                match network.answer_query(&query[..length]) {
                    Some(reply) => drop(socket.send_to(&reply, client).await),
                    None => network.note_datagram(address),
                }
            }
        });
        Ok(())
    }

    /// The reply to a DNS packet, or `None` if it is not a query.
    fn answer_query(&self, query: &[u8]) -> Option<Vec<u8>> {
        let query = Packet::parse(query).ok()?;
        let question = query.questions.first()?;
        let name = question.qname.to_string().to_lowercase();
        let mut reply = Packet::new_reply(query.id());
        reply.set_flags(
            PacketFlag::AUTHORITATIVE_ANSWER
                | PacketFlag::RECURSION_DESIRED
                | PacketFlag::RECURSION_AVAILABLE,
        );
        let record = match question.qtype {
            QTYPE::TYPE(TYPE::A) => {
                let address = self.state().names.address_of(&name);
                if address.is_none() {
                    self.refuse(Destination::OverLimit);
                    *reply.rcode_mut() = RCODE::ServerFailure;
                }
                address.map(|address| RData::A(address.into()))
            }
            // Every domain is its own mail server.
            QTYPE::TYPE(TYPE::MX) => Some(RData::MX(MX { preference: 10, exchange: question.qname.clone() })),
            // A client that finds its server by SRV gives up without making a connection, so the lookup
            // counts as the attempt.
            QTYPE::TYPE(TYPE::SRV) => {
                self.refuse(Destination::Dns { name });
                None
            }
            _ => None,
        };
        reply.questions.push(question.clone());
        reply.answers.extend(
            record.map(|data| ResourceRecord::new(question.qname.clone(), CLASS::IN, TIME_TO_LIVE, data)),
        );
        reply.build_bytes_vec().ok()
    }
}
