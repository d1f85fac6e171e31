//! What credentials look like.

/// A kind of credential. Both patterns work on bytes, and ignore white space outside `\s` and `\x20`.
pub(super) struct Form {
    /// What comes just before the credential. It stays.
    pub after: &'static str,
    pub pattern: String,
    /// A shorter match is not a credential.
    pub least_bytes: usize,
    /// How much of the end of a match stays.
    pub kept_bytes: usize,
}

/// Also after an escape (JSON, URL or terminal colour), and after the `bot` of a Telegram URL.
pub(super) const WORD_START: &str =
    r"^ | [^[:alnum:]] | \\[bfnrt] | \\u[[:xdigit:]]{4} | %[[:xdigit:]]{2} | \[[0-9;]*m | /bot";

const PREFIXED: [&str; 12] = [
    // Unlike hyphenated words, a key has a long unbroken run, or capitals.
    r"sk[-_] ([[:alnum:]]{0,15} [-_])* [[:alnum:]]{16} [\w-]*",
    r"sk[-_] [a-z0-9_-]* [A-Z] [\w-]{15,}",
    r"(gh[oprsu]|hf)_ [[:alnum:]]+ | github_pat_ \w+",
    r"gl(pat|dt|rt|ptt|oas|cbt)- [\w.-]* [\w-]",
    r"(xox[abeprs]|xapp)- [\w-]+",
    r"A[KS]IA [A-Z0-9]+",
    r"(AIza|GOCSPX-) [\w-]+",
    r"ya29\. [\w.-]* [\w-]",
    // Telegram bots.
    r"[0-9]{6,12} :AA [\w-]+",
    r"wf[bte]_ [\w-]+",
    r"cos_ [[:xdigit:]]{64,}",
    // JWTs, signed or encrypted.
    r"eyJ [\w-]+ (\. [\w-]*)+ \. [\w-]+",
];

const PRIVATE_KEY: &str = r"
    -----BEGIN [A-Z0-9\x20]+ PRIVATE\x20KEY (\x20BLOCK)? -----
    ( [[:alnum:]+/=\\\s>] | [[:alpha:]]-[[:alpha:]] | :\x20 [^\r\n\\\[]* [\r\n\\] )+
    -----END [A-Z0-9\x20]+ -----
";

const PRIVATE_KEY_CUT_SHORT: &str = r"
    -----BEGIN [A-Z0-9\x20]+ PRIVATE\x20KEY -----
    [\s>]* [[:alnum:]+/=\\]{16,} ( [\s>]+ [[:alnum:]+/=\\]{16,} )*
";

const BEARER: &str = r"(?i) bearer [\x20\t]+";

/// Unlike the word after the English "bearer", a token has a digit or an inner capital, or is very long.
const BEARER_TOKEN: &str = r"[\w.~+/-]* ([0-9] | [a-z][A-Z]) ([\w.~+/-]* [\w~+/-])? =*";

const ANY_TOKEN: &str = r"[\w.~+/-]* [\w~+/-] =*";

impl Form {
    fn new(after: &'static str, pattern: &str, least_bytes: usize) -> Self {
        Self { after, pattern: pattern.to_owned(), least_bytes, kept_bytes: 0 }
    }

    /// Exactly one of `texts`, anywhere.
    pub fn any_of(texts: &[String]) -> Self {
        let literal = |text: &String| text.bytes().map(|byte| format!(r"\x{byte:02x}")).collect::<String>();
        Self::new("", &texts.iter().map(literal).collect::<Vec<_>>().join("|"), 0)
    }

    pub fn recognisable() -> Vec<Self> {
        let url_password = Form::new(r#": (\\?/){2} [^\s:/?"<>\\]* :"#, r#"[^\s/?"<>\\]+ @"#, 0);
        let mut forms = vec![
            Self::new("", PRIVATE_KEY, 100),
            Self::new("", PRIVATE_KEY_CUT_SHORT, 0),
            Self::new(BEARER, BEARER_TOKEN, 8),
            Self::new(BEARER, ANY_TOKEN, 26),
            Self::new(r#"(?i) authorization [\\"']* : [\x20\\"']* (bearer|basic) \x20+"#, ANY_TOKEN, 8),
            Self::new(r#"(?i) secret_?access_?key [\x20\\"':=]+"#, r"[[:alnum:]+/]+", 40),
            Self::new(r"hooks\.slack\.com/services/", r"[[:alnum:]/]+", 32),
            Self { kept_bytes: "@".len(), ..url_password },
        ];
        forms.extend(PREFIXED.map(|pattern| Self::new(WORD_START, pattern, 20)));
        forms
    }
}
