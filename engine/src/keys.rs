//! Sealing and keyed digests, under keys derived from the installation key.

use chacha20poly1305::{
    XChaCha20Poly1305,
    aead::{AeadInOut, KeyInit},
};

use crate::{
    ids::{
        AttachmentId, ConversationId, Digest, EndpointId, Hash, KeyId, MeetingId, RuleId, ScheduleId,
        ToolName, TurnId, VoiceId,
    },
    ports::Entropy,
};

const NONCE_BYTES: usize = 24;
/// What sealing adds: a tag and a nonce.
pub const SEALING_BYTES: usize = 16 + NONCE_BYTES;

#[derive(Clone)]
pub struct Keys {
    id: KeyId,
    cipher: XChaCha20Poly1305,
    digests: [u8; 32],
}

impl Keys {
    pub fn derive(installation_key: &[u8; 32]) -> Self {
        let derive = |purpose| blake3::derive_key(purpose, installation_key);
        Self {
            id: KeyId(leading(&derive("cos 1 key id"))),
            cipher: XChaCha20Poly1305::new(&derive("cos 1 sealing").into()),
            digests: derive("cos 1 digests"),
        }
    }

    pub fn id(&self) -> KeyId {
        self.id
    }

    /// Gives the ciphertext, its tag, then the nonce. `place` says where it belongs, so that it
    /// opens nowhere else.
    pub fn seal(&self, mut bytes: Vec<u8>, place: &[u8], entropy: &dyn Entropy) -> Vec<u8> {
        let nonce: [u8; NONCE_BYTES] = entropy.bytes();
        bytes.reserve_exact(SEALING_BYTES);
        self.cipher
            .encrypt_in_place(&nonce.into(), place, &mut bytes)
            .expect("content is far below the cipher's limit of 256 GiB");
        bytes.extend(nonce);
        bytes
    }

    /// Nothing if the bytes were changed, moved, or sealed under another key.
    pub fn unseal(&self, sealed: &[u8], place: &[u8]) -> Option<Vec<u8>> {
        let (ciphertext, nonce) = sealed.split_last_chunk::<NONCE_BYTES>()?;
        let mut bytes = ciphertext.to_vec();
        self.cipher.decrypt_in_place(&(*nonce).into(), place, &mut bytes).ok()?;
        Some(bytes)
    }

    pub fn turn_id(&self, endpoint: &EndpointId, idempotency_key: &str) -> TurnId {
        TurnId(self.hash(&["turn", endpoint.as_str(), idempotency_key]))
    }

    pub fn conversation_id(&self, name: &str) -> ConversationId {
        ConversationId(self.hash(&["conversation", name]))
    }

    pub fn meeting_id(&self, endpoint: &EndpointId, key: &str) -> MeetingId {
        MeetingId(self.hash(&["meeting", endpoint.as_str(), key]))
    }

    /// Of a meeting that all the owner's devices know by one key.
    pub fn shared_meeting_id(&self, key: &str) -> MeetingId {
        MeetingId(self.hash(&["shared meeting", key]))
    }

    pub fn attachment_id(&self, endpoint: &EndpointId, key: &str) -> AttachmentId {
        AttachmentId(self.hash(&["attachment", endpoint.as_str(), key]))
    }

    pub fn voice_id(&self, name: &str) -> VoiceId {
        VoiceId(self.hash(&["voice", &name.trim().to_lowercase()]))
    }

    pub fn chunk_digest(&self, bytes: &[u8]) -> Digest {
        Digest(self.hash(&["chunk".as_bytes(), bytes]))
    }

    pub fn schedule_id(&self, endpoint: &EndpointId, key: &str) -> ScheduleId {
        let Digest(digest) = self.digest(&["schedule", endpoint.as_str(), key]);
        ScheduleId(std::array::from_fn(|at| digest[at]))
    }

    pub fn rule_id(&self, terms: &str) -> RuleId {
        RuleId(self.hash(&["rule", terms]))
    }

    pub fn ticket(&self, token: Hash, expires: u64) -> Hash {
        Hash(self.hash(&["ticket", &token.to_string(), &expires.to_string()]))
    }

    pub fn call_digest(&self, tool: &ToolName, arguments: &str) -> Digest {
        self.digest(&["call", tool.as_str(), arguments])
    }

    /// The first part names the purpose.
    pub fn digest(&self, parts: &[&str]) -> Digest {
        Digest(self.hash(parts))
    }

    fn hash<const N: usize>(&self, parts: &[&(impl AsRef<[u8]> + ?Sized)]) -> [u8; N] {
        let mut hasher = blake3::Hasher::new_keyed(&self.digests);
        for part in parts.iter().map(AsRef::as_ref) {
            hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
        }
        leading(hasher.finalize().as_bytes())
    }
}

pub(crate) fn leading<const N: usize>(hash: &[u8; 32]) -> [u8; N] {
    std::array::from_fn(|at| hash[at])
}
