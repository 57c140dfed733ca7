; A robot with a basket. What is in the basket moves with it.
(define (domain house)
  (:requirements :adl)
  (:types room thing - object key - thing)
  (:predicates (robot ?r - room) (door ?a ?b - room) (locked ?r - room)
               (opens ?k - key ?r - room) (at ?t - thing ?r - room) (carried ?t - thing))

  (:action walk
    :parameters (?from ?to - room)
    :precondition (and (robot ?from)
                       (or (door ?from ?to) (door ?to ?from))
                       (imply (locked ?to) (exists (?k - key) (and (carried ?k) (opens ?k ?to)))))
    :effect (and (not (robot ?from)) (robot ?to)
                 (forall (?t - thing)
                   (when (carried ?t) (and (not (at ?t ?from)) (at ?t ?to))))))

  (:action take
    :parameters (?t - thing ?r - room)
    :precondition (and (robot ?r) (at ?t ?r))
    :effect (carried ?t))

  (:action unload
    :parameters ()
    :effect (forall (?t - thing) (not (carried ?t)))))
