//! The pairing codes that are out. They last minutes and are secrets, so only memory has them, as hashes.

use cos_engine::{
    endpoint::{Rights, Token},
    ids::{EndpointId, Hash, Time},
    limits,
    ports::Entropy,
    refusal::Refusal,
};

/// Crockford's base 32, which has no letter that can be taken for a digit.
const ALPHABET: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";

#[derive(Debug, Clone)]
pub struct Invitation {
    pub endpoint: EndpointId,
    pub rights: Rights,
    pub expires: Time,
}

/// What a device that has claimed a code finds when it comes for its token.
#[derive(Debug)]
pub enum Collection<T> {
    Due(T),
    Delivered,
    /// Or it never claimed one.
    Expired,
}

#[derive(Default)]
pub struct Invitations(Vec<Open>);

struct Open {
    invitation: Invitation,
    code: Hash,
    /// Wrong codes that anybody has tried since it was made.
    misses: u32,
    /// The secret of the device that has claimed it.
    nonce: Option<Hash>,
    is_delivered: bool,
}

impl Invitations {
    /// Gives its code, which replaces any earlier one for that endpoint.
    pub fn add(&mut self, invitation: Invitation, entropy: &dyn Entropy) -> String {
        self.withdraw(&invitation.endpoint);
        self.0.drain(..(self.0.len() + 1).saturating_sub(limits::PAIRING_CODES));
        let letters = entropy.bytes::<8>().map(|byte| char::from(ALPHABET[usize::from(byte % 32)]));
        let code = String::from_iter(letters);
        self.0.push(Open { invitation, code: code_hash(&code), misses: 0, nonce: None, is_delivered: false });
        code
    }

    /// Claimed or not, its code gives no token from here on.
    pub fn withdraw(&mut self, endpoint: &EndpointId) {
        self.0.retain(|open| open.invitation.endpoint != *endpoint);
    }

    pub fn has_one_for(&self, endpoint: &EndpointId, now: Time) -> bool {
        self.0.iter().any(|open| open.invitation.endpoint == *endpoint && now < open.invitation.expires)
    }

    /// The first nonce takes the code, and may claim it again.
    pub fn claim(&mut self, code: &str, nonce: &str, now: Time) -> Result<(), Refusal> {
        let (code, nonce) = (code_hash(code), Token::hash(nonce));
        self.0.retain(|open| now < open.invitation.expires);
        if let Some(open) =
            self.0.iter_mut().find(|it| it.code == code && it.nonce.is_none_or(|it| it == nonce))
        {
            open.nonce = Some(nonce);
            return Ok(());
        }
        self.0.iter_mut().for_each(|open| open.misses += 1);
        self.0.retain(|open| open.nonce.is_some() || open.misses < limits::PAIRING_MISSES);
        Err(Refusal::UnknownCode)
    }

    /// An invitation is due only once.
    pub fn collect(&mut self, nonce: &str, now: Time) -> Collection<Invitation> {
        let nonce = Some(Token::hash(nonce));
        let claimed = self.0.iter_mut().filter(|open| open.nonce == nonce && now < open.invitation.expires);
        match claimed.min_by_key(|open| open.is_delivered) {
            None => Collection::Expired,
            Some(open) if open.is_delivered => Collection::Delivered,
            Some(open) => {
                open.is_delivered = true;
                Collection::Due(open.invitation.clone())
            }
        }
    }
}

/// Of the code as a person would type it.
fn code_hash(code: &str) -> Hash {
    Token::hash(&code.to_uppercase().replace(['-', ' '], "").replace('O', "0").replace(['I', 'L'], "1"))
}

#[cfg(test)]
mod tests {
    use cos_engine::endpoint::Role;

    use super::*;
    use crate::SystemEntropy;

    const EXPIRES: Time = Time(1000);

    fn invite(invitations: &mut Invitations, name: &str) -> String {
        let rights = Rights { role: Role::Device, may_answer: false };
        invitations
            .add(Invitation { endpoint: name.parse().unwrap(), rights, expires: EXPIRES }, &SystemEntropy)
    }

    #[test]
    fn a_code_and_its_claim_end_on_time() {
        let mut invitations = Invitations::default();
        let (early, late) = (invite(&mut invitations, "early"), invite(&mut invitations, "late"));
        invitations.claim(&early, "mine", Time(999)).unwrap();
        assert!(matches!(invitations.collect("mine", EXPIRES), Collection::Expired));
        assert_eq!(invitations.claim(&late, "mine", EXPIRES), Err(Refusal::UnknownCode));
    }

    #[test]
    fn guesses_from_many_addresses_end_a_code_long_before_they_find_it() {
        let mut invitations = Invitations::default();
        let code = invite(&mut invitations, "phone");
        for _ in 0..limits::PAIRING_MISSES {
            invitations.claim("wrong", "theirs", Time(0)).unwrap_err();
        }
        assert_eq!(invitations.claim(&code, "mine", Time(0)), Err(Refusal::UnknownCode));
    }

    #[test]
    fn letters_that_look_like_digits_are_read_as_them() {
        assert_eq!(code_hash("oIl2-abcd "), code_hash("0112ABCD"));
    }
}
