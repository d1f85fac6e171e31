use proptest::{prelude::*, test_runner::RngSeed};

use crate::{limits::WEB_BYTES, web::html};

fn readable(html: &str) -> String {
    html::readable(html, &"https://site.test/a/b".parse().unwrap())
}

#[test]
fn a_page_reads_as_it_looks() {
    for (html, expected) in [
        ("<title>T &amp; c</title><p>one\r\n  t<b>w</b>o<p>caf&eacute;<br>x", "T & c\n\none two\n\ncafé\nx"),
        ("<H2>Top</H2><ul><li>a<ol><li><p>b</ol><li></li></ul>c", "## Top\n\n- a\n\n  - b\nc"),
        ("<table><tr><th>a<th>b<tr><td>1<td>2</table>", "a | b\n1 | 2"),
        ("x<pre>a\n  b</pre>", "x\n\na\n  b"),
        ("<script>if (a<b) '<script>'</script><style>p{}</style><!-- no -->yes", "yes"),
        ("<svg><title/><svg></svg><text>no</text></svg><svg/><noscript><p>yes</noscript>", "yes"),
        ("<a href='../c?d=1&amp;e'>c</a>, <a href=#top>up</a>", "c <https://site.test/c?d=1&e>, up"),
        ("<a href=javascript:x()>a</a><a href=/x></a> <a href=mailto:a@b.test>b", "a b <mailto:a@b.test>"),
        ("<base href=//cdn.test/d/><a href=e><img alt=Logo></a>", "[Logo] <https://cdn.test/d/e>"),
    ] {
        assert_eq!(readable(html), expected, "{html}");
    }
}

#[test]
fn neither_nesting_nor_links_make_a_page_grow_without_bound() {
    assert_eq!(readable(&("<div><ul><li>".repeat(30_000) + "deep")).trim(), "- deep");
    let links = format!("<base href=/{}/>{}", "a".repeat(8000), "<a href=x>x".repeat(2000));
    assert!(readable(&links).len() < WEB_BYTES + 10_000);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(7), ..Default::default() })]

    #[test]
    fn no_tangle_of_tags_loses_a_word(html in "(</?(a href=b|p|li|ul|pre|td|h1|b)/?>|é| ){0,30}") {
        prop_assert_eq!(readable(&html).matches('é').count(), html.matches('é').count());
    }
}
