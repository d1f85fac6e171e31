//! Ways to prove an identity other than a token in a header: one-time codes, and tickets.

use cos_engine::{
    driver::Folded,
    endpoint::{Command, Endpoint, Rights, Token},
    ids::{EndpointId, Hash, Time},
    journal::Journal,
    limits,
    machine::Machine,
    refusal::{Error, Refusal},
};

use super::Runtime;
use crate::{
    directory::Caller,
    invitations::{Collection, Invitation},
};

impl Runtime {
    /// Gives a code that one device can trade for the token of a new endpoint. With no name, that
    /// is the first free one of `device`, `device-2` and so on.
    pub fn invite(
        &self,
        caller: &Caller,
        name: Option<EndpointId>,
        rights: Rights,
    ) -> Result<(Invitation, String), Error> {
        let core = &self.core;
        self.check_may_add(caller, rights)?;
        let (now, mut invitations) = (core.ports.clock.now(), core.invitations.lock());
        let could_add = |id: &EndpointId| {
            let endpoint = Folded::<Endpoint>::load(&*core.log, id.clone())?.state;
            endpoint.decide(Command::Add { rights, token: Hash::default() }, &core.context())?;
            Ok::<_, Error>(())
        };
        let mut usual = (1..=limits::ENDPOINTS).map(EndpointId::nth_device);
        let free = || usual.find(|id| !invitations.has_one_for(id, now) && could_add(id).is_ok());
        let endpoint = name.or_else(free).ok_or(Refusal::TooManyEndpoints)?;
        could_add(&endpoint)?;
        let invitation = Invitation { endpoint, rights, expires: now.after(limits::PAIRING_LIFETIME) };
        Ok((invitation.clone(), invitations.add(invitation, core.log.sealing().1)))
    }

    /// Reserves a code for whoever knows `nonce`.
    pub fn claim_code(&self, code: &str, nonce: &str) -> Result<(), Refusal> {
        self.core.invitations.lock().claim(code, nonce, self.core.ports.clock.now())
    }

    /// The endpoint exists from here on.
    pub async fn collect_token(&self, nonce: &str) -> Result<Collection<(Endpoint, Token)>, Error> {
        let collection = self.core.invitations.lock().collect(nonce, self.core.ports.clock.now());
        Ok(match collection {
            Collection::Due(it) => Collection::Due(self.grant(it.endpoint, it.rights).await?),
            Collection::Delivered => Collection::Delivered,
            Collection::Expired => Collection::Expired,
        })
    }

    /// Claims and collects in one step.
    pub async fn redeem_code(&self, code: &str) -> Result<(Endpoint, Token), Error> {
        let nonce = Token::generate(self.core.log.sealing().1).0;
        self.claim_code(code, &nonce)?;
        match self.collect_token(&nonce).await? {
            Collection::Due(granted) => Ok(granted),
            Collection::Delivered | Collection::Expired => Err(Refusal::UnknownCode.into()),
        }
    }

    /// Stands in for the caller's token in an address, for a while. A caller with no token gets none.
    pub fn ticket(&self, caller: &Caller) -> Option<String> {
        let expires = self.core.ports.clock.now().after(limits::TICKET_LIFETIME).0 / 1000;
        let token = self.core.directory.find_token(|_, holder| holder.endpoint == caller.endpoint)?;
        Some(self.ticket_of(token, expires))
    }

    /// A ticket ends with the token that it stands for.
    pub fn authenticate_ticket(&self, ticket: &str) -> Result<Caller, Refusal> {
        let (now, directory) = (self.core.ports.clock.now(), &self.core.directory);
        let expires = ticket.split_once('.').and_then(|(expires, _)| expires.parse::<u64>().ok());
        let expires = expires.filter(|expires| now < Time(expires.saturating_mul(1000)));
        // How long it takes to compare two hashes says nothing about the ticket.
        let given = Token::hash(ticket);
        let token = expires.and_then(|expires| {
            directory.find_token(|token, _| Token::hash(&self.ticket_of(token, expires)) == given)
        });
        directory.holder(token.ok_or(Refusal::UnknownToken)?)
    }

    fn ticket_of(&self, token: Hash, expires: u64) -> String {
        format!("{expires}.{}", self.core.log.sealing().0.ticket(token, expires))
    }
}
