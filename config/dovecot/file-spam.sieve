# Runs at delivery, before the user's own rules. bayesd removes a sender's copies of this header.
require ["fileinto", "mailbox"];

if header :is "X-Spam-Flag" "YES" {
    fileinto :create "Junk";
    stop;
}
