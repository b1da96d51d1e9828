//! `names: snake_case`. Tables keep these names, so a name must come out the same in every release.

/// `name` in lower case, with `_` between its words. One that is so already stays as it is.
pub(super) fn snake_case(name: &str) -> String {
    let chars: Vec<char> = name.chars().collect();
    let (mut snake, mut is_parted) = (String::new(), false);
    for (at, &c) in chars.iter().enumerate() {
        if c != '_' && !is_part_of_a_word(c) {
            is_parted = true;
            continue;
        }
        let starts_word = std::mem::take(&mut is_parted) || starts_camel_case_word(&chars, at);
        if starts_word && c != '_' && !snake.is_empty() && !snake.ends_with('_') {
            snake.push('_');
        }
        snake.extend(c.to_lowercase());
    }
    snake
}

/// Accents and the vowel signs of Indic scripts and Thai are no letters, but belong to one.
fn is_part_of_a_word(c: char) -> bool {
    c.is_alphanumeric()
        || matches!(c, '\u{300}'..='\u{36f}' | '\u{900}'..='\u{eff}' | '\u{3099}' | '\u{309a}')
}

/// True at the `A` of `shippedAt` and the `S` of `HTTPServer`, but not at the `D` of `userIDs`.
fn starts_camel_case_word(chars: &[char], at: usize) -> bool {
    let (before, after) = (chars[..at].last(), &chars[at + 1..]);
    let lower_after = after.iter().take(2).take_while(|c| c.is_lowercase()).count();
    let goes_on_as_a_word = lower_after > 1 || (lower_after == 1 && after[0] != 's');
    chars[at].is_uppercase()
        && chars[at].to_lowercase().ne([chars[at]])
        && before.is_some_and(|before| before.is_lowercase() || goes_on_as_a_word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_found_and_a_second_pass_changes_nothing() {
        for (name, snake) in [
            (" Unit Price (USD) ", "unit_price_usd"),
            ("shippedAt", "shipped_at"),
            ("HTTPServerID", "http_server_id"),
            ("userIDs", "user_ids"),
            ("Q1Sales", "q1_sales"),
            ("ADDRESS1A", "address1a"),
            ("Order_ID", "order_id"),
            ("__v", "__v"),
            ("Größe / m²", "größe_m²"),
            ("単価（税込）", "単価_税込"),
            ("ชื่อ", "ชื่อ"),
            ("%", ""),
        ] {
            assert_eq!([snake_case(name), snake_case(snake)], [snake, snake]);
        }
    }
}
