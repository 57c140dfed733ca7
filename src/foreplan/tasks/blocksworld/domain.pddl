(define (domain blocksworld)
  (:requirements :strips)
  (:predicates (on ?block ?below) (ontable ?block) (clear ?block) (holding ?block) (handempty))

  (:action pick-up
    :parameters (?block)
    :precondition (and (handempty) (ontable ?block) (clear ?block))
    :effect (and (not (handempty)) (not (ontable ?block)) (not (clear ?block)) (holding ?block)))

  (:action unstack
    :parameters (?block ?below)
    :precondition (and (handempty) (on ?block ?below) (clear ?block))
    :effect (and (not (handempty)) (not (on ?block ?below)) (not (clear ?block))
                 (holding ?block) (clear ?below)))

  (:action put-down
    :parameters (?block)
    :precondition (holding ?block)
    :effect (and (not (holding ?block)) (handempty) (ontable ?block) (clear ?block)))

  (:action stack
    :parameters (?block ?below)
    :precondition (and (holding ?block) (clear ?below))
    :effect (and (not (holding ?block)) (not (clear ?below))
                 (handempty) (on ?block ?below) (clear ?block))))
