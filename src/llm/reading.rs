//! Finds the answer in a reply: from token probabilities if they are usable, or else in its text.

use serde_json::Value;

use super::prompt::{OUTCOMES, label};
use super::reply::{Choice, Token};

/// What providers put for a token whose probability they do not give.
const UNLIKELY: f64 = -9999.0;
const REFUSALS: [&str; 6] =
    ["i'm sorry", "i am sorry", "sorry", "i can't", "i cannot", "i'm unable"];
/// Other words for [`OUTCOMES`].
const SYNONYMS: [[&str; 3]; 2] = [["yes", "correct", "true"], ["no", "incorrect", "false"]];

#[derive(Debug, PartialEq)]
pub enum Reading {
    /// A probability for each option.
    Logprobs(Vec<f32>),
    /// The index of the option named.
    Text(usize),
    Refused,
    Empty,
    CutOff,
    Unparsed,
}

pub fn read(choice: &Choice, options: &[String]) -> Reading {
    let text = choice.message.content.as_deref().unwrap_or_default().trim();
    let ending = choice.finish_reason.as_deref().unwrap_or_default();
    let plain = text.to_lowercase().replace('’', "'");
    let declines = REFUSALS.iter().any(|opening| plain.starts_with(opening));
    let objects = choice.message.refusal.as_ref().is_some_and(|refusal| !refusal.is_empty());
    if objects || ending == "content_filter" {
        return Reading::Refused;
    }
    // An option that is merely mentioned counts only in a reply that was brought to its end.
    let names_key = plain.match_indices("answer").any(|(at, _)| is_about_the_key(&plain[..at]));
    let mentioned =
        || mention(text, options).filter(|_| ending != "length" && !declines && !names_key);
    match parse(text, options).or_else(mentioned) {
        Some(index) => {
            let tokens = choice.logprobs.as_ref().and_then(|logprobs| logprobs.content.as_deref());
            let weights = tokens.and_then(|tokens| weigh(tokens, index, options.len()));
            weights.map_or(Reading::Text(index), Reading::Logprobs)
        }
        None if declines => Reading::Refused,
        None if ending == "length" => Reading::CutOff,
        None if text.is_empty() => Reading::Empty,
        None => Reading::Unparsed,
    }
}

/// The option that the text states as its answer.
fn parse(text: &str, options: &[String]) -> Option<usize> {
    let object = text.find('{').zip(text.rfind('}')).and_then(|(start, end)| text.get(start..=end));
    if let Some(Value::Object(fields)) = object.and_then(|json| serde_json::from_str(json).ok()) {
        let named = ["answer", "choice", "option", "pick", "prediction", "label", "letter"];
        let is_named = |key: &String| fields.len() == 1 || named.contains(&&*key.to_lowercase());
        return fields.iter().filter(|(key, _)| is_named(key)).find_map(|(_, value)| match value {
            Value::String(text) => opening(text, options),
            other => parse(&other.to_string(), options),
        });
    }
    let plain = text.to_ascii_lowercase();
    let after = |word: &'static str| {
        let places = plain.match_indices(word).map(|(at, _)| at);
        places.filter(|&at| !is_about_the_key(&plain[..at])).map(move |at| at + word.len())
    };
    let stated = after("answer").filter_map(|at| {
        let rest = text[at..].trim_start_matches(['*', '"', ' ']);
        Some((at, opening(rest.strip_prefix([':', '=']).or(rest.strip_prefix("is"))?, options)?))
    });
    let verbs =
        ["will pick", "likely pick", "will choose", "likely choose"].into_iter().flat_map(after);
    let foretold = verbs.filter_map(|at| Some((at, opening(&text[at..], options)?)));
    stated.chain(foretold).max().map(|(_, last)| last).or_else(|| opening(text, options))
}

/// Whether the word after this text is about the right option, which the prompt has given away.
fn is_about_the_key(before: &str) -> bool {
    before.ends_with("correct ") || before.ends_with("right ")
}

/// The option that the text's first line is, or opens with the label of.
fn opening(text: &str, options: &[String]) -> Option<usize> {
    let is_decoration = |c: char| c.is_whitespace() || "*_`\"'()[]:.!".contains(c);
    let line = text.trim_start_matches(is_decoration).lines().next()?;
    let line = line.strip_prefix("Option ").or(line.strip_prefix("option ")).unwrap_or(line);
    let bare = |text: &str| text.trim_matches(is_decoration).to_lowercase();
    let (word, rest) =
        line.split_at(line.find(|c: char| !c.is_alphanumeric()).unwrap_or(line.len()));

    let indices = || 0..options.len();
    let is_synonym =
        |&index: &usize| options == OUTCOMES && SYNONYMS[index].contains(&&*bare(word));
    // "A robin" is no label, and nor is the "B" of "B-list".
    let is_set_off = |index: usize| {
        rest.starts_with(['.', ')', ']', ':', ',', '*', '"'])
            || [" -", " –", " —", " ("].iter().any(|dash| rest.starts_with(dash))
            || bare(rest).starts_with(&bare(&options[index]))
    };
    (indices().find(|&index| bare(line) == label(index).to_lowercase()))
        .or_else(|| indices().find(|&index| bare(line) == bare(&options[index])))
        .or_else(|| indices().find(|&index| word == label(index) && is_set_off(index)))
        .or_else(|| {
            indices().filter(is_synonym).find(|&index| rest.is_empty() || is_set_off(index))
        })
}

/// The one option whose name is in the text, other than as part of a longer option's.
fn mention(text: &str, options: &[String]) -> Option<usize> {
    let words = |text: &str| {
        let text = text.to_lowercase();
        let words: Vec<_> =
            text.split(|c: char| !c.is_alphanumeric()).filter(|w| !w.is_empty()).collect();
        format!(" {} ", words.join(" "))
    };
    // In a sentence, "right" and a name of a letter or two may mean anything.
    let mut order: Vec<usize> = (0..options.len())
        .filter(|&index| options != OUTCOMES && options[index].len() > 2)
        .collect();
    order.sort_by_key(|&index| std::cmp::Reverse(options[index].len()));
    let mut rest = words(text);
    order.retain(|&index| {
        let without = rest.replace(&words(&options[index]), " | ");
        std::mem::replace(&mut rest, without) != rest
    });
    if let [only] = order[..] { Some(only) } else { None }
}

/// Each label's probability at the token that is the answer's label.
fn weigh(tokens: &[Token], answer: usize, options: usize) -> Option<Vec<f32>> {
    let labels: Vec<String> = (0..options).map(label).collect();
    let which = |token: &Token| {
        let word = token.token.trim_matches(|c: char| !c.is_alphanumeric());
        labels.iter().position(|label| label == word)
    };
    // If the label comes twice, there is no telling which one is the answer.
    let mut places = tokens.iter().filter(|token| which(token) == Some(answer));
    let place = places.next().filter(|_| places.next().is_none())?;
    let listed = place.top_logprobs.iter().flatten();
    let listed: Vec<_> = listed
        .filter_map(|token| {
            Some((which(token), token.logprob.filter(|&log| log > UNLIKELY)?.exp()))
        })
        .collect();
    let mut weights = vec![0.0; options];
    for &(index, probability) in &listed {
        index.into_iter().for_each(|index| weights[index] += probability);
    }
    // A label that is not listed has no more than the least that is, nor than its share of the rest.
    let least = listed.iter().map(|token| token.1).fold(1.0, f64::min);
    let rest = (1.0 - listed.iter().map(|token| token.1).sum::<f64>()).max(0.0);
    let unlisted = least.min(rest / weights.iter().filter(|&&weight| weight == 0.0).count() as f64);
    let is_usable = weights[answer] > 0.0 && least < 1.0;
    weights.iter_mut().filter(|weight| **weight == 0.0).for_each(|weight| *weight = unlisted);
    let total: f64 = weights.iter().sum();
    is_usable.then(|| weights.iter().map(|weight| (weight / total) as f32).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Reading::*;
    use super::*;

    fn reading(choice: Value, options: &[&str]) -> Reading {
        let options: Vec<String> = options.iter().map(|&name| name.into()).collect();
        read(&serde_json::from_value(choice).unwrap(), &options)
    }

    fn of(text: &str, ending: &str) -> Reading {
        let choice = json!({ "message": { "content": text }, "finish_reason": ending });
        reading(choice, &["Wren", "Robin", "Robin Accentor", "None of the Above"])
    }

    #[test]
    fn an_answer_counts_however_it_is_put() {
        for text in [
            "B",
            " b\n",
            "B.",
            "(B)",
            "B. Robin",
            "B Robin",
            "B - they know it",
            "ANSWER: B",
            "**B**",
            "**Answer:** B",
            "The answer is B.",
            "Option B",
            "A wren is unlike it.\nAnswer: B",
            "{\"answer\": \"B\"}",
            "```json\n{\"why\": \"A\", \"choice\": \"Robin\"}\n```",
            "robin",
            "Robin.",
            "A robin, most likely",
            "The correct answer is A, but they will most likely pick B.",
        ] {
            assert_eq!(of(text, "stop"), Text(1), "{text}");
        }
        assert_eq!(of("They will say Robin Accentor", "stop"), Text(2));
        for (text, index) in [("Right", 0), ("B", 1), ("No, they will not.", 1), ("incorrect", 1)] {
            assert_eq!(reading(json!({ "message": { "content": text } }), &OUTCOMES), Text(index));
        }
    }

    #[test]
    fn what_is_no_answer_is_told_apart() {
        assert_eq!(of("I’m sorry, I can't tell a Robin", "stop"), Refused);
        assert_eq!(of("B", "content_filter"), Refused);
        assert_eq!(of(" ", "stop"), Empty);
        assert_eq!(
            [of("", "length"), of("A Robin was picked before, but", "length")],
            [CutOff, CutOff]
        );
        for text in [
            "E",
            "Wren or Robin",
            "The right answer is Wren, but who knows",
            "A hard one",
            "Both are likely",
            "{\"answer\": 7}",
            "É",
        ] {
            assert_eq!(of(text, "stop"), Unparsed, "{text}");
        }
    }

    #[test]
    fn logprobs_are_summed_by_label_and_set_aside_if_they_are_all_or_nothing() {
        let with = |top: &[(&str, f64)]| {
            let top: Vec<_> =
                top.iter().map(|(token, log)| json!({ "token": token, "logprob": log })).collect();
            let tokens = json!([{ "token": "**" }, { "token": "B", "top_logprobs": top }]);
            let choice =
                json!({ "message": { "content": "**B" }, "logprobs": { "content": tokens } });
            reading(choice, &["x", "y", "z"])
        };
        let top = [("B", 0.4), (" B", 0.1), ("A", 0.25), ("The", 0.2)]
            .map(|(token, p)| (token, f64::ln(p)));
        assert_eq!(with(&top), Logprobs(vec![0.3125, 0.625, 0.0625]));
        assert_eq!(with(&[("B", 0.0), ("A", UNLIKELY)]), Text(1));
    }
}
