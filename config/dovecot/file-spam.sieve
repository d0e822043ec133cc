# Runs at delivery, after the user's own rules, unless those have filed or discarded the message.
# bayesd removes a sender's copies of these headers. Another filter's flag yields to a rule or a lesson, named in `by`.
require ["fileinto", "mailbox"];

if allof (header :is "X-Spam-Flag" "YES", not header :matches "X-Bayesd" "ham;*; by=*") {
    fileinto :create "Junk";
    stop;
}
