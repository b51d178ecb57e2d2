//! Text that agrees with a count.

/// A count and its noun, as in `1 row` and `2 rows`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Fills in a sentence such as `{} [row has|rows have] no item`. Users' names stand between
/// backticks, and stay as they are.
pub fn counted(number: usize, sentence: &str) -> String {
    let mut parts = Vec::from_iter(sentence.split('`').map(String::from));
    for part in parts.iter_mut().step_by(2) {
        *part = choose_forms(part, number == 1).replace("{}", &number.to_string());
    }
    parts.join("`")
}

fn choose_forms(text: &str, is_singular: bool) -> String {
    let first_choice = || {
        let (before, rest) = text.split_once('[')?;
        let (forms, after) = rest.split_once(']')?;
        let (singular, plural) = forms.split_once('|')?;
        let form = if is_singular { singular } else { plural };
        Some([before, form, &choose_forms(after, is_singular)].concat())
    };
    first_choice().unwrap_or_else(|| text.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sentence_agrees_with_its_count_and_keeps_names() {
        let sentence = "{} [row has|rows have] no `{}[a|b]`, and [is|are] left out";
        assert_eq!(counted(1, sentence), "1 row has no `{}[a|b]`, and is left out");
        assert_eq!(counted(2, sentence), "2 rows have no `{}[a|b]`, and are left out");
    }
}
