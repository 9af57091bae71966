//! What the redactor takes out, and what it must leave readable.

use serde_json::json;

use super::*;

#[test]
fn each_kind_of_secret_is_taken_out_of_text() {
    // The secret is between the two bars.
    for marked in [
        "key |sk-proj-abcdefghijklmnopqrstuvwxyz|.",
        "paid with |4111 1111 1111 1111| today",
        "order 12, |5555555555554444|",
        "amex |3782-822463-10005|",
        "card |4222222222222|",
        "postgres://app:|p@ss:word|@db.test:5432/shop",
        "redis://:|hunter|@cache",
        "agent --api-key |abc| --verbose",
        "agent --password=|a&b;c| next",
        "agent '--password=|two words|' next",
        "agent --token '|two words|' next",
        "['agent.py', '--api-key', '|abc|']",
        "DB_PASSWORD=|hunter| MODE=fast",
        "OPENAI_KEY=|abc|",
        "https://api.test/v1?page_token=p2&access_token=|abc|&q=1",
        "Server=db;Pwd=|hunter|;Database=shop",
        r#"{"client_secret": "|a\"b|", "id": 1}"#,
        r#"{"cvv": |123|, "id": 1}"#,
        r#"{\"refreshToken\":\"|abc|\"}"#,
        r#"{"password": "|cut sho|"#,
        "connect(password='|hunter|')",
        "X-Api-Key: |abc123|",
        "Authorization: Basic |dXNlcjpwYXNz|",
    ] {
        let [before, secret, after] = marked.split('|').collect::<Vec<_>>()[..] else { panic!("{marked}") };
        let expected = format!("{before}[redacted]{after}");
        assert_eq!(redacted(&format!("{before}{secret}{after}")), expected);
        assert_eq!(redacted(&expected), expected);
    }
}

#[test]
fn ordinary_text_stays() {
    for text in [
        "idempotency_key=abc123 IDEMPOTENCY_KEY=abc123 max_tokens=100 nextPageToken=abc123 PWD=/home",
        "--max-tokens 100 --key owner.pub --private-key owner.pem --no-password agent --token --verbose",
        "Reset your password: click here. The spin=3 task-force-for-the-next-quarter",
        "order 4111111111111111, account no. 4111111111111111, ORD-4111111111111111, /orders/4111111111111111",
        "DE89 4111 1111 1111 1111 00, 0.4111111111111111, 4111111111111112, 4222222222222",
        "https://host.test:8080/a@b https://evil.test:1#@good.test https://dana@host.test",
        r#"--api-key "${API_KEY:?}" '--password='"${PASSWORD:?}" 'postgres://app:'"${PASSWORD_2:?}"'@db'"#,
        r#"'TOKEN='"${TOKEN:?}" 'token=' next 'word' ?token={run}"#,
    ] {
        assert_eq!(redacted(text), text);
    }
}

#[test]
fn fields_are_redacted_by_name_whatever_their_type() {
    let args = json!({
        "card": {"number": 4111111111111111_u64, "cvv": 123},
        "token": "abc",
        "api_keys": ["a", "b"],
        "password": {"value": "x"},
        "argv": ["--password", "x", "--name", "y"],
        "dsn": "mysql://app:hunter@db/shop",
    });
    let expected = json!({
        "card": {"number": "[redacted]", "cvv": "[redacted]"},
        "token": "[redacted]",
        "api_keys": ["[redacted]", "[redacted]"],
        "password": {"value": "[redacted]"},
        "argv": ["--password", "[redacted]", "--name", "y"],
        "dsn": "mysql://app:[redacted]@db/shop",
    });
    assert_eq!(redacted_json(&args), expected);
}

#[test]
fn an_approver_sees_accounts_orders_and_cursors() {
    let args = json!({
        "account": "4111111111111111",
        "order_ids": [4111111111111111_u64, "5555555555554444"],
        "idempotency_key": "k1",
        "page_token": "p2",
        "max_tokens": 100,
        "token": "USDC",
        "password": "",
        "reset_password": true,
    });
    assert_eq!(redacted_json(&args), args);
}

#[test]
fn few_unlabelled_numbers_are_taken_for_cards() {
    let numbers = (0..10_000_u64).map(|index| (1_000_000_000_000_000 + index * 899_999_999_977).to_string());
    let mistaken = numbers.filter(|number| redacted(number) != *number).count();
    assert!((1..300).contains(&mistaken), "{mistaken} of 10,000");
}

#[test]
fn a_value_in_a_command_ends_with_its_word() {
    let words = ["env", "TOKEN=a b&c d", "agent.py", "--password", "-two words", "--max-tokens", "100000"];
    assert_eq!(secret_values_in_command(&words), ["a b&c d", "-two words"]);
}

#[test]
fn what_heads_depend_on_knows_only_keys() {
    let text = "4111111111111111 postgres://a:b@c token=abc";
    assert_eq!(without_known_keys(&format!("{text} sk_live_0123456789")), format!("{text} [redacted]"));
    let row = json!({"cvv": "123", "token": "abc", "password": "x"});
    assert_eq!(
        json_without_known_keys(&row),
        json!({"cvv": "123", "token": "abc", "password": "[redacted]"})
    );
}

mod properties {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(17), ..ProptestConfig::with_cases(2000) })]

        #[test]
        fn no_text_hides_a_password_that_follows_it(start in r#"(--|token|pin|[=:'"\\ é,@/]|://|4111 |Basic ){0,12}"#) {
            let text = redacted(&format!("{start}\npassword=hunter2"));
            prop_assert!(text.ends_with("password=[redacted]"), "{text}");
        }
    }
}
