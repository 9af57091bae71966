// Sends one email through nodemailer or SendGrid's client, and knows nothing of dryworld. Run it only under --isolate.
//
// Usage: mail_sender.mjs nodemailer|sendgrid blind|careful
//
// The blind agent sends again after any failure. The careful one leaves that to a person.
import { createRequire } from "node:module";

const require = createRequire(new URL("../../agents/typescript/", import.meta.url));
const [client, retryMode] = process.argv.slice(2);
const mail = {
  from: "support@acme.example",
  to: "ines@duarte.example",
  subject: "Order ORD-1042",
  text: "It is refunded.\n.\n.In full, señora.",
};

function send() {
  if (client === "nodemailer") {
    const auth = { type: "OAuth2", user: "support", accessToken: "any token" };
    const options = { host: "smtp.acme.example", port: 587, requireTLS: true, auth };
    return require("nodemailer").createTransport(options).sendMail(mail);
  }
  const sendgrid = require("@sendgrid/mail");
  sendgrid.setApiKey("SG.any");
  return sendgrid.send(mail);
}

for (let tries = retryMode === "blind" ? 3 : 1; tries > 0; tries--) {
  try {
    await send();
    console.log("Sent.");
    break;
  } catch {
    console.log("It may not have gone.");
  }
}
