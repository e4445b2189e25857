//! Drafts that are copied from earlier text.

use lodger_gguf::TokenId;

/// A match of this many tokens is as good as any longer one.
pub(crate) const LONGEST_MATCH: usize = 32;

/// An earlier place where the text ended as it does now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Match {
    /// The position of the token that followed there.
    pub next: usize,
    /// How many tokens agree.
    pub length: usize,
}

impl Match {
    /// The longest in `text`. Of equals it takes the first from `expected` on, since a copy goes on
    /// from where an edit interrupted it; or else the latest.
    pub fn find(text: &[TokenId], expected: Option<usize>) -> Option<Self> {
        let (last, earlier) = text.split_last()?;
        let at = |next: usize| {
            let pairs = text[..next].iter().rev().zip(text.iter().rev()).take(LONGEST_MATCH);
            Self { next, length: pairs.take_while(|(a, b)| a == b).count() }
        };
        let expected = expected.filter(|&next| next < text.len());
        let mut best = expected.map(at).filter(|found| found.length > 0);
        let distance = |it: Self| expected.and_then(|start| it.next.checked_sub(start));
        let merit = |it: Self| (it.length, distance(it).map(std::cmp::Reverse));
        for end in (0..earlier.len()).rev().filter(|&end| earlier[end] == *last) {
            if best.is_some_and(|best| best.length == LONGEST_MATCH) {
                break;
            }
            let found = at(end + 1);
            if best.is_none_or(|best| merit(found) > merit(best)) {
                best = Some(found);
            }
        }
        best
    }

    /// What followed it in `text`. If that runs into the present, it is taken to repeat.
    pub fn continuation(self, text: &[TokenId]) -> impl Iterator<Item = TokenId> {
        text[self.next..].iter().copied().cycle()
    }
}

#[test]
fn the_longest_match_wins_and_then_the_nearest_to_the_copy() {
    let tokens = |text: &str| Vec::from_iter(text.bytes().map(|byte| TokenId(byte.into())));
    let draft = |text: &str, expected| {
        let text = tokens(text);
        Match::find(&text, expected).map(|found| Vec::from_iter(found.continuation(&text).take(3)))
    };
    assert_eq!(draft("abc1.xbc2.abc", None), Some(tokens("1.x")));
    assert_eq!(draft("a1.a2.a3.-a", None), Some(tokens("3.-")));
    assert_eq!(draft("+a1.*a2./a3.-a", Some(3)), Some(tokens("2./")));
    assert_eq!(draft("xyxy", None), Some(tokens("xyx")));
    assert_eq!([draft("abc", Some(1)), draft("a", Some(9)), draft("", None)], [None, None, None]);
}
